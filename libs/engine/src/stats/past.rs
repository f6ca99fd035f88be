//! Gathers the past values that `exclude` and `rebuild` carry to stats, which keeps no such history itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use events::{Action, Command, PastValue, Phase, Record, Run, Text, Time};

use super::job::is_partial;
use super::judge::calendar_time;

/// Leaves a command well inside Kafka's largest record.
const MOST_BYTES: usize = 700_000;
/// More runs than this could not fit in a command.
const MOST_RUNS: usize = 50_000;

/// What the `runs` and `commands` topics say of one job.
pub struct History<'a> {
    command: &'a Command,
    /// The newest revision of each run.
    runs: HashMap<Text, Run>,
    excluded_before: Vec<Command>,
    /// Runs from before a rebuild's `since`, or a retirement, are of a baseline that was given up.
    fresh_starts: Vec<Command>,
    is_known: bool,
}

impl<'a> History<'a> {
    pub fn of(command: &'a Command) -> Self {
        History {
            command,
            runs: HashMap::new(),
            excluded_before: Vec::new(),
            fresh_starts: Vec::new(),
            is_known: false,
        }
    }

    pub fn add(&mut self, record: Record) {
        match record {
            _ if *record.key() != self.command.subject => {}
            Record::Run(run) => self.add_run(run),
            Record::Command(mut earlier) => {
                earlier.history = Vec::new();
                match earlier.action {
                    Action::Exclude => self.excluded_before.push(earlier),
                    Action::Rebuild | Action::Retire => self.fresh_starts.push(earlier),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn add_run(&mut self, run: Run) {
        self.is_known = true;
        let is_newer = self.runs.get(&run.run_key).is_none_or(|known| known.revision < run.revision);
        if is_newer && covers_level(self.command, &run) {
            let run = Run { source_to_target: Vec::new(), message: String::new(), detail: None, ..run };
            self.runs.insert(run.run_key.clone(), run);
        }
        if self.runs.len() >= 2 * MOST_RUNS {
            let mut times: Vec<_> = self.runs.values().map(|run| run.time).collect();
            let oldest_kept = *times.select_nth_unstable(MOST_RUNS).1;
            self.runs.retain(|_, run| run.time >= oldest_kept || names(self.command, run));
        }
    }

    /// The values, oldest first, or why the command would do nothing. If they are too many, each series' newest.
    pub fn values(self) -> Result<Vec<PastValue>, String> {
        let command = self.command;
        if !self.is_known {
            return Err(format!("the runs topic holds no run of {:?}", command.subject));
        }
        let mut runs: Vec<&Run> =
            self.runs.values().filter(|run| run.status == Phase::Completed && !is_partial(run)).collect();
        runs.sort_by_key(|run| std::cmp::Reverse((run.time, &run.run_key)));
        let (mut ranked, mut ranks, mut copies) = (Vec::new(), BTreeMap::<_, usize>::new(), BTreeSet::new());
        // A baseline learns from one of a task's parallel copies.
        runs.retain(|run| {
            run.step_id.is_none() || run.run_id.is_none() || copies.insert((&run.run_id, &run.stage, &run.task))
        });
        for run in runs {
            for (metric, measure) in run.metrics.iter().filter(|(metric, _)| self.wants(run, metric)) {
                let excluded = command.action == Action::Exclude && names(command, run);
                let rank = ranks.entry((&run.stage, &run.task, metric)).or_default();
                *rank += 1;
                let value = PastValue {
                    stage: run.stage.clone(),
                    task: run.task.clone(),
                    labels: run.labels.clone(),
                    metric: metric.clone(),
                    time: calendar_time(run),
                    value: measure.value,
                    business_date: run.business_date,
                    excluded,
                };
                ranked.push((if excluded { 0 } else { *rank }, run.time, value));
            }
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let mut bytes = 0;
        ranked.retain(|(.., value)| {
            bytes += size(value);
            bytes <= MOST_BYTES
        });
        if command.action == Action::Exclude && !ranked.iter().any(|(.., value)| value.excluded) {
            let (job, run) = (&command.subject, command.run_id.as_deref().unwrap_or_default());
            return Err(format!("{job} has no Completed run {run:?} with a value that is still in its baselines"));
        }
        ranked.sort_by_key(|(_, time, _)| *time);
        Ok(ranked.into_iter().map(|(.., value)| value).collect())
    }

    fn wants(&self, run: &Run, metric: &Text) -> bool {
        let covers =
            |command: &Command| covers_level(command, run) && command.metric.as_ref().is_none_or(|only| only == metric);
        let was_excluded = self.excluded_before.iter().any(|earlier| covers(earlier) && names(earlier, run));
        let since = match self.command.action {
            Action::Exclude => self.baseline_since(covers),
            _ => self.command.since,
        };
        covers(self.command) && !was_excluded && Some(run.time) >= since
    }

    /// Leaving one run out must not undo what an operator did before.
    fn baseline_since(&self, covers: impl Fn(&Command) -> bool) -> Option<Time> {
        let last = self.fresh_starts.iter().rfind(|earlier| covers(earlier))?;
        if last.action == Action::Retire { Some(last.time) } else { last.since }
    }
}

fn covers_level(command: &Command, run: &Run) -> bool {
    (command.stage.is_none() || command.stage == run.stage) && (command.task.is_none() || command.task == run.task)
}

fn names(command: &Command, run: &Run) -> bool {
    command.run_id.as_ref().is_some_and(|id| *id == run.run_key || Some(id) == run.run_id.as_ref())
}

fn size(value: &PastValue) -> usize {
    let labels: usize = value.labels.iter().map(|(key, text)| key.len() + text.len() + 4).sum();
    32 + labels + value.metric.len() + [&value.stage, &value.task].into_iter().flatten().map(Text::len).sum::<usize>()
}
