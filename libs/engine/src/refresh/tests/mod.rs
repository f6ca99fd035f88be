//! The machine, driven as the runtime drives it. Times are minutes into a Monday.

mod deliveries;
mod inputs;
mod lifecycle;
mod model;

use std::sync::Arc;

use events::{
    Action, Command, Day, Edge, Measure, Outcome, OutlierKind, Phase, Record, Refresh, RefreshStatus, Run, Status,
    Time, format_text,
};
use jiff::SignedDuration;
use jiff::tz::TimeZone;
use machine::{Machine, Replay};
use serde::Deserialize;

use super::{Input, Refresher, Rule, Rules, Tried};

const MON: Day = Day(20_822);
const TUE: Day = Day(MON.0 + 1);

fn at(minute: i64) -> Time {
    Time(i64::from(MON.0) * 86_400_000 + minute * 60_000)
}

fn inputs(list: &str) -> Vec<Input> {
    #[derive(Deserialize)]
    struct Table {
        list: Vec<Input>,
    }
    toml::from_str::<Table>(&format!("list = [{list}]")).unwrap().list
}

fn rule(after: &str) -> Rule {
    Rule { after: inputs(after), ..Rule::named("cube".into()) }
}

fn checked(after: &str, checks: &str) -> Rule {
    Rule { checks: inputs(checks), ..rule(after) }
}

/// `job/run`, or a job alone for an event with no run id.
fn event(job: &str, status: Phase, minute: i64) -> Status {
    let (name, run_id) = job.split_once('/').map_or((job, None), |(name, run)| (name, Some(run.into())));
    Status { name: name.into(), run_id, status, time: at(minute), ..Status::default() }
}

fn started(job: &str, minute: i64) -> Status {
    event(job, Phase::Started, minute)
}

fn done(job: &str, minute: i64) -> Status {
    event(job, Phase::Completed, minute)
}

fn failed(job: &str, minute: i64) -> Status {
    event(job, Phase::Failed, minute)
}

fn check(job: &str, outcome: Outcome, minute: i64) -> Status {
    Status { outcome: Some(outcome), ..done(job, minute) }
}

fn on(date: Day, event: Status) -> Status {
    Status { business_date: Some(date), ..event }
}

fn writing(table: &str, event: Status) -> Status {
    Status { source_to_target: vec![Edge { source: None, target: Some(table.into()) }], ..event }
}

/// What stats would say of a Completed event.
fn verdict(event: &Status, rows: f64) -> Run {
    let outlier = (rows < 900.0).then_some(OutlierKind::Low);
    let measure = Measure { value: rows, lower: Some(900.0), upper: Some(1100.0), outlier, ..Measure::default() };
    let mut runs = crate::runs::Runs::<()>::default();
    let mut judged = Run::default();
    runs.apply(event.clone(), event.time, &[], |change| judged = change.run);
    Run { metrics: [("rows", measure)].into_iter().collect(), ..judged }
}

struct Bench {
    replay: Replay<Refresher>,
    rules: Vec<Rule>,
    /// How many outputs have been fed back in.
    fed: usize,
}

fn machine(rules: &[Rule], launched: Time) -> Refresher {
    Refresher::new(Arc::new(Rules::new(rules.to_vec(), &[], TimeZone::UTC).unwrap()), launched)
}

impl Bench {
    fn new(rules: impl Into<Vec<Rule>>) -> Bench {
        let rules = rules.into();
        let mut bench = Bench { replay: Replay::new(machine(&rules, at(0)), at(0)), rules, fed: 0 };
        bench.catch_up();
        bench
    }

    /// The rule has a target, whose answers the test gives.
    fn delivering(rule: Rule) -> Bench {
        Bench::new([Rule { delivers: true, ..rule }])
    }

    fn catch_up(&mut self) {
        self.replay.catch_up();
        while let Some(record) = self.replay.outputs.get(self.fed).cloned() {
            self.fed += 1;
            if let Record::Status(_) = record {
                self.replay.send(record, self.replay.now());
            }
        }
    }

    fn wait_until(&mut self, time: Time) {
        while let Some(timer) = self.replay.machine.next_timer().filter(|timer| *timer <= time) {
            self.replay.advance(timer);
            self.catch_up();
        }
        self.replay.advance(time);
    }

    fn wait(&mut self, seconds: i64) {
        self.wait_until(self.replay.now() + SignedDuration::from_secs(seconds));
    }

    /// Each arrives alone, at its own time or else now.
    fn send<R: Into<Record>>(&mut self, records: impl IntoIterator<Item = R>) -> &mut Bench {
        for record in records.into_iter().map(Into::into) {
            self.wait_until(record.time());
            self.replay.queue(record, self.replay.now());
            self.catch_up();
        }
        self
    }

    fn backlog(&mut self, events: impl IntoIterator<Item = Status>) {
        events.into_iter().for_each(|event| self.replay.queue(event.clone(), event.time));
        self.catch_up();
    }

    fn order(&mut self, action: Action) -> &mut Bench {
        let event_id = format_text!("command {}", self.replay.outputs.len());
        self.send([Command { action, event_id, subject: "cube".into(), by: "ops".into(), ..Command::default() }])
    }

    /// Does not catch up, as a backlog may follow.
    fn restart_at(&mut self, wall: Time) {
        self.replay.restart(machine(&self.rules, wall), wall).unwrap();
    }

    fn restart(&mut self) {
        self.restart_at(self.replay.now());
    }

    /// The `refresh_id` of the try in flight.
    fn in_flight(&self) -> Option<events::Text> {
        let ticket = self.replay.machine.tickets().next()?;
        self.replay.machine.order(&ticket.rule)?.refresh.refresh_id
    }

    fn answer(&mut self, tried: Tried) -> &mut Bench {
        let (ticket, now) = (self.replay.machine.tickets().next().expect("a try in flight"), self.replay.now());
        self.replay.machine.finish(&ticket, tried, now, &mut self.replay.outputs);
        self.catch_up();
        self
    }

    fn succeed(&mut self) -> &mut Bench {
        self.answer(Tried::Succeeded("200".into()))
    }

    fn refuse(&mut self) -> &mut Bench {
        self.answer(Tried::Again { cause: "503".into(), after: None })
    }

    fn records(&self) -> impl DoubleEndedIterator<Item = &Refresh> {
        self.replay
            .outputs
            .iter()
            .filter_map(|record| if let Record::Refresh(step) = record { Some(step) } else { None })
    }

    fn requests(&self) -> Vec<&Refresh> {
        self.records().filter(|step| step.status == RefreshStatus::Requested && step.attempt == Some(1)).collect()
    }

    fn fired(&self) -> usize {
        self.requests().len()
    }

    fn dates_fired(&self) -> Vec<Option<Day>> {
        self.requests().iter().map(|step| step.business_date).collect()
    }

    fn last(&self) -> &Refresh {
        self.records().next_back().expect("a record")
    }

    fn health(&self) -> super::Health {
        self.replay.machine.health(self.replay.now()).next().unwrap().1
    }

    #[track_caller]
    fn assert_stands(&self, fired: usize, status: RefreshStatus, words: &str) {
        let last = self.last();
        assert_eq!((self.fired(), last.status), (fired, status), "{}", last.message);
        assert!(last.message.contains(words), "{}", last.message);
    }
}
