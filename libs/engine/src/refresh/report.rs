//! The records that a rule emits.

use events::{Day, Edge, EventType, Id, InputState, Phase, Refresh, RefreshInput, RefreshStatus, Status, Text, Time};

use super::readiness::Readiness;
use super::rule::Rule;
use super::state::{Head, Request};
use super::turn::Turn;

/// Inputs listed in a record, which keeps it small when a glob matches thousands of jobs.
const MOST_INPUTS: usize = 200;
const MOST_NAMED: usize = 5;

/// What a record says of a date that has nothing to send.
pub(super) struct Standing {
    pub status: RefreshStatus,
    pub message: String,
    pub inputs: Vec<RefreshInput>,
}

impl Standing {
    pub fn of(title: &str, readiness: &Readiness) -> Standing {
        let inputs = listed(readiness);
        let (status, text) = match readiness.state {
            InputState::Ready => (RefreshStatus::Waiting, "is waiting for new data".to_owned()),
            InputState::Blocking => (RefreshStatus::Blocked, format!("is blocked: {}", describe(&inputs))),
            _ => (RefreshStatus::Waiting, format!("is waiting: {}", describe(&inputs))),
        };
        Standing { status, message: format!("{title} {text}"), inputs }
    }

    pub fn digest(&self) -> u64 {
        let start = Id::of(&self.message).and(self.status.as_str());
        let add = |id: Id, input: &RefreshInput| {
            id.and(input.state.as_str()).and_maybe(input.run_key.as_deref()).and_number(input.attempt.unwrap_or(0))
        };
        self.inputs.iter().fold(start, add).short()
    }
}

pub(super) fn listed(readiness: &Readiness) -> Vec<RefreshInput> {
    let mut lines: Vec<_> = readiness.lines.iter().collect();
    if lines.len() > MOST_INPUTS {
        lines.sort_by_key(|line| std::cmp::Reverse(line.state));
    }
    lines.into_iter().take(MOST_INPUTS).map(|line| line.to_input()).collect()
}

/// `Bload2 (Banana Squad) is running; Qtest1 has not run`: the inputs that stand worst.
pub(super) fn describe(inputs: &[RefreshInput]) -> String {
    let worst = inputs.iter().map(|input| input.state).max();
    let named: Vec<_> = inputs.iter().filter(|input| Some(input.state) == worst).collect();
    let phrase = |input: &&RefreshInput| {
        let owner = input.owner.as_ref().map(|owner| format!(" ({owner})")).unwrap_or_default();
        let reason = input.reason.as_deref().unwrap_or(if input.check { "passed" } else { "completed" });
        format!("{}{owner} {reason}", input.name)
    };
    let mut phrases: Vec<String> = named.iter().take(MOST_NAMED).map(phrase).collect();
    if named.len() > MOST_NAMED {
        phrases.push(format!("and {} more", named.len() - MOST_NAMED));
    }
    phrases.join("; ")
}

pub(super) fn title(rule: &Rule, date: Option<Day>) -> String {
    date.map_or_else(|| rule.name.to_string(), |date| format!("{} for {date}", rule.name))
}

/// A record with all that is the rule's, and nothing that is a date's.
pub(super) fn blank(rule: &Rule, head: &Head, time: Time) -> Refresh {
    Refresh {
        event_id: step_id(&rule.name, head),
        time,
        refresh: rule.name.clone(),
        owner: rule.owner.clone(),
        deadline: head.deadline,
        overdue: head.overdue,
        paused: head.paused,
        ..Refresh::default()
    }
}

fn step_id(name: &str, head: &Head) -> Text {
    Id::of(name).and_number(head.born.0).and_number(head.steps).text()
}

/// Tells consumers that whatever the rule last said no longer stands.
pub(super) fn removal(name: &Text, head: &Head, time: Time) -> Refresh {
    let (event_id, message) = (step_id(name, head), format!("{name} was removed from the configuration"));
    Refresh { event_id, time, message, refresh: name.clone(), status: RefreshStatus::Removed, ..Refresh::default() }
}

impl Request {
    pub fn to_record(&self, status: RefreshStatus, message: &str, blank: Refresh) -> Refresh {
        Refresh {
            message: message.to_owned(),
            refresh_id: Some(self.refresh_id.clone()),
            status,
            business_date: self.date,
            inputs: self.inputs.clone(),
            attempt: Some(self.attempt),
            ..blank
        }
    }
}

impl Turn<'_> {
    pub fn title(&self, date: Option<Day>) -> String {
        title(self.rule, date)
    }

    pub fn standing(&self, date: Option<Day>, readiness: &Readiness) -> Standing {
        Standing::of(&self.title(date), readiness)
    }

    fn next_record(&mut self) -> Refresh {
        self.state.head.steps += 1;
        blank(self.rule, &self.state.head, self.now)
    }

    fn emit(&mut self, record: Refresh) {
        let slot = self.slot(record.business_date);
        (slot.shown, slot.shown_at) = (record.status, record.time);
        slot.message.clone_from(&record.message);
        self.out.push(record.into());
    }

    pub fn publish(&mut self, request: &Request, status: RefreshStatus, message: &str) {
        let record = request.to_record(status, message, self.next_record());
        self.emit(record);
    }

    /// Emits a record unless it would say what the last one did.
    pub fn show(&mut self, date: Option<Day>, standing: Standing) {
        let digest = standing.digest();
        if std::mem::replace(&mut self.slot(date).digest, digest) != digest {
            let Standing { status, message, inputs } = standing;
            let record = Refresh { status, message, inputs, business_date: date, ..self.next_record() };
            self.emit(record);
        }
    }

    /// Says how a date stands that has nothing to send.
    pub fn show_standing(&mut self, date: Option<Day>, readiness: &Readiness) {
        let is_refreshed = readiness.loads_ready && self.unfired(date, readiness.tokens()).is_empty();
        let standing = self.standing(date, readiness);
        let is_dated_rule = date.is_none() && self.router.newest_date(self.rule).is_some();
        let slot = self.slot(date);
        let was_unsettled = slot.is_unsettled() || slot.shown == RefreshStatus::Requested;
        match (readiness.state, &slot.last) {
            // Such events count towards a date, and are shown there.
            _ if is_dated_rule => slot.shown = RefreshStatus::Unknown,
            // Whatever stood in the way has gone, and the data is what was last sent.
            (InputState::Ready, Some(last)) if was_unsettled && last.status != RefreshStatus::Waiting => {
                let (request, status, message) = (last.request.clone(), last.status, last.message.clone());
                slot.digest = standing.digest();
                self.publish(&request, status, &message);
            }
            // A check that runs again on data already refreshed is no news, unless it fails.
            (InputState::Ready | InputState::Waiting, _) if is_refreshed && !was_unsettled => {}
            _ => self.show(date, standing),
        }
    }

    /// Tells of a change to the rule as a whole, on its current date.
    pub fn announce(&mut self, news: &str) {
        let date = self.state.current_date();
        let blank = self.next_record();
        let mut record = super::view::date_record(self.rule, self.router, self.state, date, blank);
        // That date is done. What is late has not begun, and so has no date yet.
        if record.overdue && record.status == RefreshStatus::Succeeded {
            let message = format!("Nothing has arrived since the refresh of {}", self.title(date));
            record = Refresh { status: RefreshStatus::Waiting, message, ..self.next_record() };
        }
        record.message = format!("{} {news}. {}", self.rule.name, record.message);
        self.out.push(record.into());
    }

    /// Reports the refresh as a run of a job, which gives it limits and lineage and lets other rules follow it.
    pub fn report(&mut self, request: &Request, phase: Phase, message: &str) {
        let is_timed = self.delivers && self.rule.is_timed;
        if !is_timed && matches!(phase, Phase::Started | Phase::Aborted) {
            return;
        }
        let name = &self.rule.report_as;
        let edge = |source: Option<Text>| Edge { source, target: Some(name.clone()) };
        self.out.push(
            Status {
                name: name.clone(),
                owner: self.rule.owner.clone(),
                r#type: EventType::ETL,
                status: phase,
                time: self.now,
                source_to_target: request.sources.iter().cloned().map(Some).map(edge).collect(),
                run_id: Some(request.refresh_id.clone()),
                attempt: Some(request.round),
                business_date: request.date,
                started_at: (is_timed && phase.is_end()).then_some(request.started_at),
                labels: [("refresh", self.rule.name.clone())].into_iter().collect(),
                message: Some(message.into()),
                event_id: Id::of(&*request.refresh_id).and_number(request.round).and(phase.as_str()).text(),
                received_at: Some(self.now),
                ..Status::default()
            }
            .into(),
        );
    }
}
