//! Refresh rules: when a cube's data is ready, and when it is not to be trusted.
//!
//! The router, keyed by job, assembles the runs that rules watch. The decider, keyed by rule, reads them and decides.
//! Both are in one machine that is not sharded, so one transaction leads from an event to its decision.

mod commands;
mod decider;
mod delivery;
mod input;
mod job;
mod readiness;
mod report;
mod router;
mod rule;
mod rules;
mod sighting;
mod state;
#[cfg(test)]
mod tests;
mod turn;
mod view;

use std::sync::Arc;

use events::{Action, Day, Id, InputState, Level, Record, RefreshInput, RefreshStatus, Text, Time};
use machine::{Changes, Machine, Start, StateError};

pub use delivery::{Order, Ticket, Tried};
pub use input::Input;
pub use rule::{Rule, Trouble};
pub use rules::Rules;
pub use view::{Health, RuleView};

use decider::{Decider, Scope};
use router::{Notice, Router};

pub struct Refresher {
    rules: Arc<Rules>,
    router: Router,
    decider: Decider,
    launched: Option<Time>,
}

impl Refresher {
    /// `launched` is when the process began. To a new rule, what reached the bus since then is not the past, however
    /// long it took to join the consumer group.
    pub fn new(rules: Arc<Rules>, launched: Time) -> Refresher {
        Refresher { router: Router::new(rules.clone()), rules, decider: Decider::new(false), launched: Some(launched) }
    }

    /// A machine in which every refresh succeeds as soon as it is requested.
    pub fn dry_run(rules: Arc<Rules>) -> Refresher {
        Refresher { decider: Decider::new(true), launched: None, ..Refresher::new(rules, Time(0)) }
    }

    /// The tries that are in flight. Each stays here until its result is given to [`Refresher::finish`].
    pub fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.decider
            .sending
            .iter()
            .filter_map(|name| Some(Ticket::of(name, &self.decider.states.get(name)?.head.delivery.as_ref()?.request)))
    }

    /// What to send for a rule's try in flight.
    pub fn order(&self, rule: &str) -> Option<Order> {
        let (rule, head) = (self.rules.get(rule)?, &self.decider.states.get(rule)?.head);
        let state::Delivery { request, message, .. } = head.delivery.as_ref()?;
        let refresh =
            request.to_record(RefreshStatus::Requested, message, report::blank(rule, head, request.started_at));
        Some(Order { ticket: Ticket::of(&rule.name, request), refresh })
    }

    /// Takes the result of a try. What follows from it is decided at the next [`Machine::caught_up`].
    pub fn finish(&mut self, ticket: &Ticket, tried: Tried, now: Time, out: &mut Vec<Record>) {
        self.decider.turn(&self.rules, &self.router, &ticket.rule, now, out, |turn| turn.finish(ticket, tried));
        self.decider.mark(&ticket.rule, |_| {});
    }

    pub fn view(&self, rule: &str, now: Time) -> Option<RuleView> {
        Some(view::view(self.rules.get(rule)?, &self.router, self.decider.states.get(rule)?, now))
    }

    pub fn health(&self, now: Time) -> impl Iterator<Item = (&Rule, Health)> {
        self.rules
            .iter()
            .filter_map(move |rule| Some((rule, view::health(rule, self.decider.states.get(&rule.name)?, now))))
    }

    /// The date that a command would act on, or why it would do nothing.
    pub fn date_for(&self, rule: &str, action: Action, given: Option<Day>) -> Result<Option<Day>, String> {
        self.decider.states.get(rule).ok_or("it is not known yet")?.date_for(action, given)
    }

    /// How many jobs are followed, and how many events were left out because that was too many.
    pub fn load(&self) -> (usize, u64) {
        (self.router.jobs.iter().len(), self.router.refused)
    }

    /// Takes an outlier or an SLA Alert, for the rules that have it in `on`.
    fn trouble(&mut self, kind: Trouble, id: Id, input: RefreshInput, step: [&Option<Text>; 2], now: Time) {
        self.router.watchers(&input.name, step[0], step[1], |rule| {
            if rule.on.contains(&kind) && !self.decider.predates(&rule.name, input.ended_at.unwrap_or(now)) {
                self.decider.trouble(&self.rules, rule, None, (id.short(), input.clone()), now);
            }
        });
    }
}

fn route(decider: &mut Decider, rules: &Rules, notice: Notice, now: Time) {
    let Notice { rule, watch, name, owner, run, is_current } = notice;
    if rule.on.is_empty() {
        let only_fresh = || rule.selectors().all(|(selector, check)| check || selector.fresh.is_some());
        let scope = match run.date {
            _ if watch.selector.fresh.is_some() && !only_fresh() => Scope::Unsettled,
            Some(date) if !only_fresh() => Scope::Date(date),
            _ => Scope::Near(run.latest()),
        };
        decider.notice(rules, rule, scope, now);
    } else if let Some(reason) = run.trouble().filter(|_| is_current && rule.on.contains(&Trouble::Failure)) {
        let input = RefreshInput { attempt: run.attempt, ended_at: run.ended_at, ..cause(name, owner, reason) };
        let input = RefreshInput { run_id: run.run_id.clone(), run_key: Some(run.run_key.clone()), ..input };
        decider.trouble(rules, rule, run.date, (run.token, input), now);
    }
}

fn cause(name: &Text, owner: Option<&Text>, reason: impl Into<Text>) -> RefreshInput {
    let (name, owner, reason) = (name.clone(), owner.cloned(), Some(reason.into()));
    RefreshInput { name, owner, reason, state: InputState::Ready, ..RefreshInput::default() }
}

impl Machine for Refresher {
    fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match self.router.jobs.holds(key) {
            true => self.router.jobs.restore(key, value),
            false => self.decider.states.restore(key, value),
        }
    }

    fn start(&mut self, Start { wall }: Start, out: &mut Vec<Record>) {
        self.router.start(wall);
        let born = self.launched.map_or(wall, |launched| launched.min(wall));
        self.decider.start(&self.rules, &self.router, born, wall, out);
    }

    fn apply(&mut self, record: Record, now: Time, out: &mut Vec<Record>) {
        let Refresher { rules, router, decider, .. } = self;
        match record {
            Record::Status(event) if !event.historical => {
                router.status(event, now, |notice| route(decider, rules, notice, now));
            }
            Record::Run(run) if !run.historical && !rules.limited.is_empty() => {
                router.verdict(&run, now, |notice| route(decider, rules, notice, now));
            }
            Record::Outlier(seen) if !seen.historical => {
                let input = cause(&seen.name, seen.owner.as_ref(), format!("has an outlier: {}", seen.message));
                let input = RefreshInput {
                    run_id: seen.run_id,
                    run_key: Some(seen.run_key),
                    ended_at: Some(seen.time),
                    ..input
                };
                self.trouble(Trouble::Outlier, Id::of(&*seen.event_id), input, [&seen.stage, &seen.task], now);
            }
            Record::Sla(seen) if !seen.historical && seen.status == Level::Alert => {
                // A run is in Alert once, though both its reaching it and its end there are told.
                let id = Id::of(&*seen.name).and(&*seen.run_key).and(&*seen.metric);
                let id = id.and_number(seen.deadline.unwrap_or_default().0);
                let input = cause(&seen.name, seen.owner.as_ref(), format!("is in Alert: {}", seen.message));
                let input = RefreshInput {
                    run_id: seen.run_id,
                    run_key: Some(seen.run_key),
                    ended_at: Some(seen.time),
                    ..input
                };
                self.trouble(Trouble::SlaAlert, id, input, [&seen.stage, &seen.task], now);
            }
            Record::Command(command) if decider.heeds(&command, now) => {
                decider.turn(rules, router, &command.subject, now, out, |turn| turn.obey(&command));
                decider.mark(&command.subject, |_| {});
            }
            _ => {}
        }
    }

    fn next_timer(&self) -> Option<Time> {
        self.router.jobs.next_timer().into_iter().chain(self.decider.states.next_timer()).min()
    }

    fn fire(&mut self, now: Time, _: &mut Vec<Record>) {
        self.router.fire(now, |notice| route(&mut self.decider, &self.rules, notice, now));
        self.decider.fire(now);
    }

    fn caught_up(&mut self, now: Time, out: &mut Vec<Record>) {
        self.decider.decide(&self.rules, &self.router, now, out);
    }

    fn save(&mut self, changes: &mut Changes) {
        self.router.jobs.save(changes);
        self.decider.states.save(changes);
    }
}
