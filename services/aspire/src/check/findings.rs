//! What a person is shown of a replay: each finding in order of time, and then a count by job and kind.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use engine::runs::WILL_RETRY;
use engine::stats::Health;
use events::words::{counted, printable};
use events::{Id, Level, Outcome, OutlierKind, Phase, Record, RefreshStatus, Run, Sla, Text, Time, words};
use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::replay::Said;

/// How many of a job's findings are remembered, so that a run that is told of again is not counted again.
const RECENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
enum Kind {
    Failed,
    #[strum(to_string = "Check failed")]
    CheckFailed,
    #[strum(to_string = "No metric")]
    MissingMetric,
    #[strum(to_string = "{0}")]
    Outlier(OutlierKind),
    #[strum(to_string = "SLA {0}")]
    Sla(Level),
    #[strum(to_string = "At risk")]
    AtRisk,
    Missed,
    Overdue,
    #[strum(to_string = "Caught up")]
    CaughtUp,
    #[strum(to_string = "{0}")]
    Refresh(RefreshStatus),
}

#[derive(Default)]
struct Tally {
    runs: u64,
    pages: u64,
    kinds: Vec<(Kind, u64)>,
    recent: VecDeque<u64>,
}

impl Tally {
    fn is_new(&mut self, id: Id) -> bool {
        let is_new = !self.recent.contains(&id.short());
        if is_new {
            self.recent.truncate(RECENT - 1);
            self.recent.push_front(id.short());
        }
        is_new
    }

    fn count(&mut self, kind: Kind) {
        match self.kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += 1,
            None => self.kinds.push((kind, 1)),
        }
    }

    fn of(&self, kind: Kind) -> u64 {
        self.kinds.iter().find(|(known, _)| *known == kind).map_or(0, |(_, count)| *count)
    }

    /// Each of these returns the kind of finding, if the record is one, and whether it would page.
    fn run(&mut self, run: &Run) -> Option<(Kind, bool)> {
        let attempt = Id::of(&*run.run_key).and_number(run.attempt.unwrap_or(1));
        if !run.status.is_end() {
            return None;
        }
        self.runs += u64::from(self.is_new(attempt));
        let is_final = run.is_job_level() && run.labels.get(WILL_RETRY).is_none_or(|value| value != "true");
        let (kind, pages) = match run.status {
            _ if run.outcome == Some(Outcome::Fail) => (Kind::CheckFailed, is_final),
            Phase::Completed if run.missing_metrics.is_empty() => return None,
            Phase::Completed => (Kind::MissingMetric, false),
            Phase::Aborted if !run.is_job_level() => return None,
            _ => (Kind::Failed, is_final && !engine::stats::was_superseded(run)),
        };
        self.is_new(attempt.and(kind.to_string())).then(|| {
            self.count(kind);
            self.pages += u64::from(pages);
            (kind, pages)
        })
    }

    fn sla(&mut self, sla: &Sla) -> (Kind, bool) {
        let kind = match (sla.deadline, sla.status) {
            (None, level) => Kind::Sla(level),
            (_, Level::Alert) => Kind::Missed,
            (_, Level::Warning) if sla.running => Kind::AtRisk,
            (_, Level::Warning) => Kind::Overdue,
            _ => Kind::CaughtUp,
        };
        // A run counts once, at the status in which it ends.
        if sla.status != Level::OK && (sla.deadline.is_some() || !sla.running) {
            self.count(kind);
        }
        let page = || Id::of(&*sla.run_key).and("page").and_number(sla.deadline.unwrap_or_default().0);
        let pages = sla.pages && self.is_new(page());
        self.pages += u64::from(pages);
        (kind, pages)
    }
}

pub struct Findings {
    zone: TimeZone,
    list: bool,
    /// The list, with when each line was said and of which job or rule.
    lines: Vec<(Time, Text, String)>,
    jobs: HashMap<Text, Tally>,
    rules: HashMap<Text, Tally>,
    any_limits: bool,
}

impl Findings {
    /// With `list` false, only the summary is written.
    pub fn new(zone: TimeZone, list: bool) -> Self {
        Findings {
            zone,
            list,
            lines: Vec::new(),
            jobs: HashMap::default(),
            rules: HashMap::default(),
            any_limits: false,
        }
    }

    pub fn add(&mut self, (said_at, record): &Said) {
        let tallies = if matches!(record, Record::Refresh(_)) { &mut self.rules } else { &mut self.jobs };
        let tally = tallies.entry(record.key().clone()).or_default();
        let (finding, message) = match record {
            Record::Run(run) => {
                self.any_limits = self.any_limits || run.metrics.iter().any(|(_, measure)| measure.expected.is_some());
                (tally.run(run), &run.message)
            }
            Record::Outlier(outlier) => {
                let pages = engine::stats::is_empty_load(outlier);
                tally.count(Kind::Outlier(outlier.kind));
                tally.pages += u64::from(pages);
                (Some((Kind::Outlier(outlier.kind), pages)), &outlier.message)
            }
            Record::Sla(sla) => (Some(tally.sla(sla)), &sla.message),
            // Nothing is really called, so that a refresh succeeded says nothing.
            Record::Refresh(refresh) if refresh.status != RefreshStatus::Succeeded => {
                tally.count(Kind::Refresh(refresh.status));
                (Some((Kind::Refresh(refresh.status), false)), &refresh.message)
            }
            _ => return,
        };
        let Some((kind, pages)) = finding.filter(|_| self.list) else { return };
        let (time, page) = (self.local(record.time()), if pages { "yes" } else { "" });
        let line = format!("{time}  {:12}  {page:4}  {}", kind.to_string(), printable(message));
        self.lines.push((*said_at, record.key().clone(), line));
    }

    /// Takes in the findings of other jobs.
    pub fn merge(&mut self, other: Findings) {
        self.lines.extend(other.lines);
        self.jobs.extend(other.jobs);
        self.rules.extend(other.rules);
        self.any_limits |= other.any_limits;
    }

    pub fn finish(
        mut self,
        events: usize,
        (start, end): (Time, Time),
        health: &[Health],
        out: &mut impl Write,
    ) -> io::Result<()> {
        if !self.lines.is_empty() {
            // Rules keep the order of cause and effect. With none, threads may have taken the jobs in any order.
            if self.rules.is_empty() {
                self.lines.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
            }
            writeln!(out, "{:16}  {:12}  {:4}  What happened", "Time", "Finding", "Page")?;
            self.lines.iter().try_for_each(|(.., line)| writeln!(out, "{line}"))?;
            writeln!(out)?;
        }
        let mut sections = vec![summary("Job", &self.jobs), summary("Refresh", &self.rules)];
        let mut overruns: Vec<_> = health.iter().flat_map(|job| &job.overruns).collect();
        overruns.sort_by_key(|overrun| (overrun.since, &overrun.title));
        let running = overruns.iter().map(|overrun| {
            let time = words::duration(end.seconds_since(overrun.since).round());
            format!("{} is still running, and has been in {} for {time}.\n", printable(&overrun.title), overrun.level)
        });
        sections.push(running.collect());
        let is_quiet = sections.iter().all(String::is_empty);
        let sum = |count: fn(&Tally) -> u64| self.jobs.values().map(count).sum::<u64>();
        let mut total = format!(
            "{} in {} of {}, from {} to {} ({}): {}.\n",
            counted(events, "event"),
            counted(sum(|tally| tally.runs), "ended run"),
            counted(self.jobs.len(), "job"),
            self.local(start),
            self.local(end),
            self.zone.iana_name().unwrap_or("UTC"),
            if is_quiet { "nothing to report".into() } else { counted(sum(|tally| tally.pages), "page") },
        );
        if !self.any_limits {
            total += "No run was held to learned limits: those begin after min_runs (by default 10) Completed runs.\n";
        }
        sections.push(total);
        sections.retain(|section| !section.is_empty());
        write!(out, "{}", sections.join("\n"))
    }

    fn local(&self, time: Time) -> String {
        self.zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M").to_string()
    }
}

/// A row for each name with a finding, the most pages first, and a column for each kind that occurs.
fn summary(subject: &str, tallies: &HashMap<Text, Tally>) -> String {
    let mut rows: Vec<_> = tallies.iter().filter(|(_, tally)| !tally.kinds.is_empty() || tally.pages > 0).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.sort_by_key(|(name, tally)| (std::cmp::Reverse(tally.pages), *name));
    let kinds: BTreeSet<Kind> = rows.iter().flat_map(|(_, tally)| &tally.kinds).map(|(kind, _)| *kind).collect();
    let of_jobs = !kinds.iter().any(|kind| matches!(kind, Kind::Refresh(_)));
    let mut table = Table::new();
    let header = of_jobs.then_some(["Runs", "Pages"].map(String::from)).into_iter().flatten();
    table.load_style(presets::NOTHING);
    table.set_header([subject.to_owned()].into_iter().chain(header).chain(kinds.iter().map(Kind::to_string)));
    for (name, tally) in rows {
        let counts = of_jobs.then_some([tally.runs, tally.pages]).into_iter().flatten();
        let counts = counts.chain(kinds.iter().map(|kind| tally.of(*kind)));
        table.add_row([printable(name)].into_iter().chain(counts.map(|count| words::number(count as f64))));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if column.index == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt() + "\n"
}
