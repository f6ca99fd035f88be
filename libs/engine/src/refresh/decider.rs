//! The state of every rule. Events and timers only mark a rule; it is decided once the machine has caught up.

use std::collections::BTreeSet;

use events::{Action, Command, Day, Record, RefreshInput, Text, Time};
use jiff::SignedDuration;
use machine::Keyed;

use super::report;
use super::router::Router;
use super::rule::Rule;
use super::rules::Rules;
use super::state::{Head, RuleState};
use super::turn::Turn;

const SPACE: u8 = b'd';
const KEEP_REMOVED_RULE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Troubles listed in one refresh. Any more are merged into it unlisted.
const MOST_TROUBLES: usize = 100;

pub(super) struct Decider {
    pub states: Keyed<RuleState>,
    pending: BTreeSet<Text>,
    /// The rules that have a try in flight.
    pub sending: BTreeSet<Text>,
    pub dry_run: bool,
    /// A try's result comes with the real time, which the log's clock may not have reached.
    latest: Time,
}

/// Which of a rule's dates a change to a run concerns.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Date(Day),
    /// The undated one, and those whose inputs ended near this time.
    Near(Time),
    /// Those that still wait.
    Unsettled,
}

impl Decider {
    pub fn new(dry_run: bool) -> Decider {
        Decider {
            states: Keyed::new(SPACE),
            pending: BTreeSet::new(),
            sending: BTreeSet::new(),
            dry_run,
            latest: Time(0),
        }
    }

    /// Brings the stored rules into line with the configured ones.
    pub fn start(&mut self, rules: &Rules, router: &Router, born: Time, wall: Time, out: &mut Vec<Record>) {
        let mut returned = Vec::new();
        self.states.update_all(|name, RuleState { head, .. }| match (rules.get(name), head.forget_at) {
            (None, None) => {
                (head.forget_at, head.steps) = (Some(wall + KEEP_REMOVED_RULE), head.steps + 1);
                out.push(report::removal(name, head, wall).into());
            }
            (Some(_), Some(_)) => returned.push(name.clone()),
            _ => {}
        });
        for rule in rules.iter() {
            let is_new = self.states.get(&rule.name).is_none();
            self.mark(&rule.name, |state| {
                let fingerprint = rule.fingerprint();
                if is_new {
                    state.head = Head { fingerprint, born, is_recent: true, ..Head::default() };
                } else if state.head.forget_at.take().is_some() | (state.head.fingerprint != fingerprint) {
                    redefine(state, fingerprint, wall);
                }
                let head = &mut state.head;
                // The try may or may not have reached its target. It is made again, if its inputs still hold.
                if let Some(delivery) = &mut head.delivery {
                    delivery.retry_at.get_or_insert(Time(0));
                }
                // A deadline that passed during the restart stands, if the schedule still has it.
                let tick_after = |time| rule.due.as_ref().and_then(|due| due.next_after(time, &rules.zone));
                let missed = head.deadline.filter(|tick| *tick <= wall && tick_after(Time(tick.0 - 1)) == Some(*tick));
                head.deadline = missed.or_else(|| tick_after(wall));
                head.overdue &= rule.due.is_some();
            });
        }
        for name in returned {
            self.turn(rules, router, &name, wall, out, |turn| turn.announce("is in the configuration again"));
        }
    }

    pub fn mark(&mut self, name: &Text, change: impl FnOnce(&mut RuleState)) {
        self.states.update(name, |state| {
            if !std::mem::replace(&mut state.pending, true) {
                self.pending.insert(name.clone());
            }
            change(state);
        });
    }

    /// Whether a rule is configured, and was when a record reached the bus.
    pub fn is_live(&self, name: &str, now: Time) -> bool {
        self.states.get(name).is_some_and(|state| state.head.forget_at.is_none() && now >= state.head.born)
    }

    /// An order from before a rule's time is dropped, unless it is a pause or its end: those say how the rule should stand.
    pub fn heeds(&self, command: &Command, now: Time) -> bool {
        let lasts = matches!(command.action, Action::Pause | Action::Resume);
        command.action.concerns_rule() && self.is_live(&command.subject, if lasts { Time(i64::MAX) } else { now })
    }

    /// Whether something that stats told of may be from before the rule asked for it.
    pub fn predates(&self, name: &str, time: Time) -> bool {
        self.states.get(name).is_none_or(|RuleState { head, .. }| head.is_recent && time < head.born.max(head.changed))
    }

    /// A run that the rule watches has changed.
    pub fn notice(&mut self, rules: &Rules, rule: &Rule, scope: Scope, now: Time) {
        if !self.is_live(&rule.name, now) {
            return;
        }
        self.mark(&rule.name, |state| match scope {
            Scope::Date(date) => state.slot(Some(date), now, rules.keep).marked = true,
            Scope::Near(time) => {
                state.slot(None, now, rules.keep).marked = true;
                let is_near = |anchor: Time| (time - anchor).abs() <= rule.within;
                state.mark_where(|_, slot| slot.is_unsettled() || slot.anchor.is_some_and(is_near));
            }
            Scope::Unsettled => state.mark_where(|_, slot| slot.is_unsettled()),
        });
    }

    /// Something has happened that the rule has in `on`.
    pub fn trouble(&mut self, rules: &Rules, rule: &Rule, date: Option<Day>, trouble: (u64, RefreshInput), now: Time) {
        if !self.is_live(&rule.name, now) {
            return;
        }
        self.mark(&rule.name, |state| {
            let slot = state.slot(date, now, rules.keep);
            let is_known = slot.fired.contains(&trouble.0) || slot.troubles.iter().any(|known| known.0 == trouble.0);
            if !is_known && slot.troubles.len() < MOST_TROUBLES {
                slot.troubles.push(trouble);
                slot.marked = true;
            }
        });
    }

    pub fn fire(&mut self, now: Time) {
        self.states.fire(now, |name, state, _| {
            if state.head.forget_at.is_some() {
                state.slots.retain(|_, _| false);
                state.forgotten = true;
            } else {
                (state.pending, state.woken_at) = (true, now);
                self.pending.insert(name.clone());
            }
        });
    }

    pub fn decide(&mut self, rules: &Rules, router: &Router, now: Time, out: &mut Vec<Record>) {
        while let Some(name) = self.pending.pop_first() {
            self.turn(rules, router, &name, now, out, |turn| {
                turn.state.pending = false;
                turn.decide();
            });
        }
    }

    /// Lets `act` work on one rule, if it is configured.
    pub fn turn(
        &mut self,
        rules: &Rules,
        router: &Router,
        name: &Text,
        now: Time,
        out: &mut Vec<Record>,
        act: impl FnOnce(&mut Turn),
    ) {
        let Some(rule) = rules.get(name) else { return };
        self.latest = self.latest.max(now);
        let now = self.latest;
        let is_sending = self.states.update(name, |state| {
            act(&mut Turn { rules, rule, router, state, now, out, delivers: rule.delivers && !self.dry_run });
            state.head.delivery.as_ref().is_some_and(|delivery| delivery.retry_at.is_none())
        });
        if is_sending {
            self.sending.insert(name.clone());
        } else {
            self.sending.remove(name);
        }
    }
}

/// What was ready and not yet sent under the old definition is still owed. Whatever else was seen is the past.
fn redefine(state: &mut RuleState, fingerprint: u64, wall: Time) {
    (state.head.fingerprint, state.head.changed, state.head.is_recent) = (fingerprint, wall, true);
    let delivering = state.head.delivery.as_ref().map(|delivery| delivery.request.date);
    for date in state.dates_where(|date, slot| slot.marked || slot.is_unsettled() || delivering == Some(date)) {
        let slot = state.slots.get_mut(&date).expect("just listed");
        slot.owed |= slot.marked || slot.held || delivering == Some(date);
        slot.marked = true;
    }
}
