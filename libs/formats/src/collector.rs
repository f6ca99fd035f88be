//! Takes the readers' drafts, checks them, fills in their defaults and keeps the report.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};

use events::{EventType, Id, Status, Text, Time, words};
use jiff::SignedDuration;

use crate::limits::EVENT_BYTES;
use crate::options::{Arrival, Options};
use crate::report::{Problem, Report, excerpt};
use crate::validate::{text_bytes, validate};

const HISTORICAL_AFTER: SignedDuration = SignedDuration::from_hours(24);
const AHEAD_AFTER: SignedDuration = SignedDuration::from_mins(5);
const MOST_WARNINGS: usize = 20;

pub(crate) struct Collector<'a> {
    pub options: &'a Options,
    each: &'a mut dyn FnMut(Status),
    /// The number and the line of the object or row that is being read.
    place: Option<(usize, usize)>,
    /// The field and cause of what is wrong with it so far.
    faults: Vec<(Text, String)>,
    last_stamp: Option<Time>,
    warnings: Vec<Warning>,
    last_refused: Option<usize>,
    report: Report,
}

/// Said once, of its first event.
struct Warning {
    kind: Text,
    text: String,
    repeats: usize,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a Options, each: &'a mut dyn FnMut(Status)) -> Self {
        Collector {
            options,
            each,
            place: None,
            faults: Vec::new(),
            last_stamp: None,
            warnings: Vec::new(),
            last_refused: None,
            report: Report::default(),
        }
    }

    pub fn begin(&mut self, line: usize) {
        self.place = Some((self.place.map_or(1, |(number, _)| number + 1), line));
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    /// Makes the next `accept` refuse its event.
    pub fn fault(&mut self, field: &str, cause: String) {
        self.faults.push((field.into(), cause));
    }

    #[inline]
    pub fn check<T>(&mut self, field: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.fault(field, cause)).ok()
    }

    pub fn refuse_syntax(&mut self, line: usize, cause: String) {
        let event = self.place.map(|(number, _)| number);
        self.report.is_cut_short = true;
        self.push(Problem { event, line: Some(line), cause, ..Problem::default() });
    }

    pub fn refuse_wide_object(&mut self, line: usize) {
        self.report.problems.too_large = true;
        let most = words::number(self.options.most_values() as f64);
        self.refuse_syntax(line, format!("a JSON object holds over {most} values"));
    }

    pub fn refuse_input(&mut self, line: Option<usize>, cause: String) {
        self.report.is_cut_short = true;
        self.push(Problem { line, cause, ..Problem::default() });
    }

    fn push(&mut self, problem: Problem) {
        if problem.event > self.last_refused {
            self.last_refused = problem.event;
            self.report.refused_records += 1;
        }
        self.report.problems.push(problem);
    }

    pub fn warn(&mut self, kind: &str, text: impl FnOnce() -> String) {
        if let Some(warning) = self.warnings.iter_mut().find(|warning| warning.kind == kind) {
            warning.repeats += 1;
        } else if self.warnings.len() < MOST_WARNINGS {
            let place = self.place.map(|(number, line)| format!("event {number} (line {line}): "));
            self.warnings.push(Warning { kind: kind.into(), text: place.unwrap_or_default() + &text(), repeats: 0 });
        }
    }

    pub fn accept(&mut self, mut event: Status) {
        let size = text_bytes(&event);
        if size > EVENT_BYTES {
            self.report.problems.too_large = true;
            self.fault("", format!("the event holds {size} bytes of text; at most {EVENT_BYTES} are allowed"));
        }
        // A field that could not be read is not also missing.
        let (unread, faults) = (self.faults.len(), &mut self.faults);
        validate(&event, self.options, |field, cause| {
            if !faults[..unread].iter().any(|(other, _)| other == field) {
                faults.push((field.into(), cause));
            }
        });
        if self.faults.is_empty() {
            self.fill(&mut event);
            return (self.each)(event);
        }
        self.refuse(&event.name);
    }

    /// Reports the faults noted so far, as those of the job `name`.
    pub fn refuse(&mut self, name: &str) {
        let name = Some(excerpt(name)).filter(|name| !name.is_empty());
        let (event, line) = self.place.unzip();
        for (field, cause) in std::mem::take(&mut self.faults) {
            let field = Some(field).filter(|field| !field.is_empty());
            self.push(Problem { event, line, name: name.clone(), field, cause });
        }
    }

    fn fill(&mut self, event: &mut Status) {
        let options = self.options;
        if event.r#type == EventType::Unknown {
            event.r#type = if event.outcome.is_some() { EventType::DQ } else { EventType::ETL };
        }
        // Before the receiver's defaults, so that a retry through another sidecar is the same event.
        if event.event_id.is_empty() {
            event.event_id = if event.time.0 == 0 { new_id() } else { content_id(event) }.text();
        }
        if event.time.0 == 0 {
            let next = self.last_stamp.map(|last| Time(last.0 + 1)).or(options.written_at);
            let stamp = next.unwrap_or_else(|| options.stamps.first(options.now));
            self.last_stamp = Some(stamp);
            event.time = stamp.max(event.started_at.unwrap_or_default());
        }
        if event.time > options.now + AHEAD_AFTER && Some(event.time) != self.last_stamp {
            self.warn("(ahead)", || {
                format!(
                    "time {} is {} ahead of the clock; check the sender's clock, and time_zone ({}) if the time names \
                     no zone",
                    event.time,
                    words::duration(event.time.seconds_since(options.now)),
                    options.time_zone.iana_name().unwrap_or("UTC"),
                )
            });
        }
        if event.owner.is_none() {
            event.owner.clone_from(&options.owner);
        }
        if options.environment.is_some() {
            event.environment.clone_from(&options.environment);
        }
        event.received_at = (options.arrival == Arrival::Live).then_some(options.now);
        match options.arrival {
            Arrival::Import => event.historical = true,
            Arrival::Replay => event.historical = false,
            Arrival::Live if !event.historical && event.time < options.now - HISTORICAL_AFTER => {
                event.historical = true;
                self.warn("(historical)", || {
                    format!(
                        "time {} is over 24 h old, so the event is historical: it fills the dashboard and teaches \
                         limits, but never pages or refreshes",
                        event.time
                    )
                });
            }
            Arrival::Live | Arrival::Outgoing => {}
        }
    }

    pub fn into_report(self) -> Report {
        if let (Some(last), None) = (self.last_stamp, self.options.written_at) {
            self.options.stamps.used(last);
        }
        let warnings = self.warnings.into_iter().map(|Warning { text, repeats, .. }| match repeats {
            0 => text,
            _ => format!("{text} (and {} more like it)", words::number(repeats as f64)),
        });
        Report { warnings: warnings.collect(), records: self.place.map_or(0, |(number, _)| number), ..self.report }
    }
}

fn new_id() -> Id {
    static PROCESS: LazyLock<Id> = LazyLock::new(|| Id::of(RandomState::new().hash_one(Time::now()).to_le_bytes()));
    static COUNT: AtomicI64 = AtomicI64::new(0);
    PROCESS.and_number(COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Covers all that the sender said. Ids are published, so this must never change.
fn content_id(event: &Status) -> Id {
    let texts =
        [&event.owner, &event.run_id, &event.stage, &event.task, &event.step_id, &event.message, &event.cycle_id];
    let numbers = [
        event.time.0,
        event.started_at.map_or(i64::MIN, |start| start.0),
        event.business_date.map_or(i64::MIN, |day| day.0.into()),
        event.attempt.map_or(i64::MIN, i64::from),
        i64::from_le_bytes([
            event.r#type as u8,
            event.status as u8,
            event.outcome.map_or(0xff, |o| o as u8),
            0,
            0,
            0,
            0,
            0,
        ]),
        texts.iter().fold(0, |present, text| present << 1 | i64::from(text.is_some())),
        (event.source_to_target.len() << 16 | event.next_events.len() << 8 | event.metrics.len()) as i64,
    ];
    let mut id = Id::of(&*event.name).and(numbers.map(i64::to_le_bytes).as_flattened());
    id = texts.into_iter().flatten().chain(&event.next_events).fold(id, |id, text| id.and(&**text));
    for edge in &event.source_to_target {
        id = id.and_maybe(edge.source.as_deref()).and_maybe(edge.target.as_deref());
    }
    id = event.metrics.iter().fold(id, |id, (name, value)| id.and(&**name).and(value.to_le_bytes()));
    event.labels.iter().fold(id, |id, (name, value)| id.and(&**name).and(&**value))
}
