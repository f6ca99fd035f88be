//! An operator's orders to a rule.

use events::{Action, Command, Day, Id, RefreshStatus};

use super::state::RuleState;
use super::turn::Turn;

impl RuleState {
    /// The date that an order acts on: the one given, or else the newest that fits. The error says why there is none.
    pub fn date_for(&self, action: Action, given: Option<Day>) -> Result<Option<Day>, String> {
        let needed = match action {
            Action::Retry => RefreshStatus::Failed,
            Action::Release => RefreshStatus::Blocked,
            _ => return Ok(given.or_else(|| self.current_date())),
        };
        let mut fitting = self.dates_where(|date, slot| slot.shown == needed && (given.is_none() || date == given));
        fitting.pop().ok_or_else(|| match given {
            Some(date) => format!("it is not {needed} for {date}"),
            None => format!("it is not {needed} for any date"),
        })
    }
}

impl Turn<'_> {
    pub fn obey(&mut self, command: &Command) {
        let Ok(date) = self.state.date_for(command.action, command.business_date) else { return };
        let by = &command.by;
        match command.action {
            Action::Pause | Action::Resume if self.state.head.paused != (command.action == Action::Pause) => {
                self.state.head.paused ^= true;
                self.state.mark_where(|_, slot| slot.held);
                let verb = if self.state.head.paused { "paused" } else { "resumed" };
                let reason = command.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                self.announce(&format!("was {verb} by {by}{reason}"));
            }
            Action::Fire => {
                let token = Id::of(&*command.event_id).short();
                let slot = self.state.slot(date, self.now, self.rules.keep);
                if !slot.fired.contains(&token) {
                    (slot.forced, slot.marked) = (Some((token, by.clone())), true);
                }
            }
            Action::Release => {
                let readiness = self.readiness(date);
                let slot = self.slot(date);
                slot.released.retain(|token| readiness.lines.iter().any(|line| line.token() == Some(*token)));
                slot.released.extend(readiness.blockers());
                (slot.marked, slot.owed) = (true, true);
            }
            Action::Retry => self.retry(date, by),
            _ => {}
        }
    }

    /// The same `refresh_id` is requested again, if its inputs still hold when it is decided on.
    fn retry(&mut self, date: Option<Day>, by: &str) {
        let slot = self.slot(date);
        let Some(last) = &slot.last else { return };
        let news = &last.request.news;
        slot.fired.retain(|token| news.binary_search(token).is_err());
        slot.again = news.is_empty().then(|| by.into());
        (slot.marked, slot.owed) = (true, true);
    }
}
