//! Whether a rule's inputs are ready for one business date, and if not, why.

use events::words::duration;
use events::{Day, InputState, Outcome, RefreshInput, Text, Time, format_text};

use super::input::{Input, Selector, Source};
use super::job::JobRecord;
use super::router::Router;
use super::rule::Rule;
use super::sighting::Sighting;

/// How one job stands for one selector.
pub(super) struct Line<'a> {
    pub selector: &'a Selector,
    pub check: bool,
    pub found: Option<Found<'a>>,
    /// Known from other dates even when the job has not run for this one.
    owner: Option<&'a Text>,
    pub state: InputState,
    pub reason: Option<Text>,
    /// Whether its input is met with its help, as opposed to an alternative that is not.
    pub counts: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub name: &'a Text,
    pub job: &'a JobRecord,
    pub run: &'a Sighting,
}

impl Line<'_> {
    fn set(&mut self, state: InputState, reason: impl Into<Text>) {
        (self.state, self.reason) = (state, Some(reason.into()));
    }

    pub fn token(&self) -> Option<u64> {
        self.found.map(|found| found.run.token)
    }

    /// The tables through which the job matters to the rule.
    pub fn table_names(&self) -> &[Text] {
        match self.selector.source {
            Source::Table(_) => std::slice::from_ref(&self.selector.written),
            _ => self.found.and_then(|found| found.job.profile()).map_or(&[], |job| &job.table_names),
        }
    }

    pub fn to_input(&self) -> RefreshInput {
        let run = self.found.map(|found| found.run);
        RefreshInput {
            name: self.found.map_or_else(|| self.selector.describe(None), |found| found.name.clone()),
            check: self.check,
            state: self.state,
            reason: self.reason.clone(),
            owner: self.owner.cloned(),
            table: matches!(self.selector.source, Source::Table(_)).then(|| self.selector.written.clone()),
            run_id: run.and_then(|run| run.run_id.clone()),
            run_key: run.map(|run| run.run_key.clone()),
            attempt: run.and_then(|run| run.attempt),
            ended_at: run.and_then(|run| run.ended_at),
        }
    }
}

/// The lines of one input: met when all the lines of any alternative are Ready.
type Alternatives<'a> = Vec<Vec<Line<'a>>>;

pub(super) struct Readiness<'a> {
    pub state: InputState,
    pub loads_ready: bool,
    pub lines: Vec<Line<'a>>,
    /// The event time that undated and `fresh` inputs are measured from.
    pub anchor: Option<Time>,
    /// When the answer changes with no further event.
    pub expires: Option<Time>,
}

impl<'a> Readiness<'a> {
    /// The runs that let the rule fire.
    pub fn runs(&self) -> impl Iterator<Item = (&Line<'a>, &'a Sighting)> {
        self.lines.iter().filter(|line| line.counts).filter_map(|line| Some((line, line.found?.run)))
    }

    /// The completions that are the data to be refreshed, in order. Checks and `fresh` inputs are only conditions,
    /// unless the rule has nothing else.
    pub fn tokens(&self) -> Vec<u64> {
        let loads = || self.runs().filter(|(line, _)| !line.check);
        let all_fresh = loads().all(|(line, _)| line.selector.fresh.is_some());
        let data = loads().filter(|(line, _)| all_fresh || line.selector.fresh.is_none());
        let mut tokens: Vec<u64> = data.map(|(_, run)| run.token).collect();
        tokens.sort_unstable();
        tokens.dedup();
        tokens
    }

    /// The ended runs that hold the rule back.
    pub fn blockers(&self) -> impl Iterator<Item = u64> {
        let blocking = self.lines.iter().filter(|line| line.state == InputState::Blocking);
        blocking.filter_map(Line::token)
    }
}

/// A question about one rule and date.
pub(super) struct Inquiry<'a> {
    pub router: &'a Router,
    pub rule: &'a Rule,
    pub date: Option<Day>,
    pub now: Time,
}

impl<'a> Inquiry<'a> {
    /// `released` are the runs that an operator has let through.
    pub fn answer(&self, released: &[u64]) -> Readiness<'a> {
        let loads: Vec<_> = self.rule.after.iter().map(|input| self.gather(input, false)).collect();
        let checks: Vec<_> = self.rule.checks.iter().map(|input| self.gather(input, true)).collect();
        let anchor = self.anchor(&loads).or_else(|| self.anchor(&checks));
        let anchor = anchor.or_else(|| runs_of(&loads).map(|(_, run)| run.latest()).max());

        let (mut lines, mut expires) = (Vec::new(), None);
        let mut of_loads = InputState::Ready;
        for mut input in loads {
            self.judge(&mut input, anchor, released, |line, found| self.judge_load(line, found, &mut expires));
            of_loads = of_loads.max(settle(input, &mut lines));
        }
        let (mut state, load_count) = (of_loads, lines.len());
        for mut input in checks {
            self.judge(&mut input, anchor, released, |line, found| judge_check(line, found, &lines[..load_count]));
            state = state.max(settle(input, &mut lines));
        }
        Readiness { state, loads_ready: of_loads == InputState::Ready, lines, anchor, expires }
    }

    fn gather(&self, input: &'a Input, check: bool) -> Alternatives<'a> {
        let mut alternatives = Vec::new();
        for selector in &input.any {
            let line = |found, owner| Line {
                selector,
                check,
                found,
                owner,
                state: InputState::Ready,
                reason: None,
                counts: false,
            };
            let members = self.router.members(&selector.source).filter(|(name, _)| **name != self.rule.report_as);
            let mut lines: Vec<Line> = members
                .filter_map(|(name, job)| Some(Found { name, job, run: job.standing(selector, check, self.date)? }))
                .map(|found| line(Some(found), found.job.owner()))
                .collect();
            if lines.is_empty() {
                lines.push(line(None, self.router.members(&selector.source).find_map(|(_, job)| job.owner())));
            }
            alternatives.push(lines);
        }
        alternatives
    }

    fn anchor(&self, inputs: &[Alternatives]) -> Option<Time> {
        let of_date = runs_of(inputs).filter(|(line, run)| line.selector.fresh.is_none() && run.date == self.date);
        of_date.map(|(_, run)| run.latest()).max()
    }

    fn judge(
        &self,
        input: &mut Alternatives<'a>,
        anchor: Option<Time>,
        released: &[u64],
        mut judge_end: impl FnMut(&mut Line, Found),
    ) {
        for lines in input.iter_mut() {
            // Of the jobs behind a glob or table, those that have not run lately take no part.
            if lines.iter().any(|line| self.staleness(line, anchor).is_none()) {
                lines.retain(|line| self.staleness(line, anchor).is_none());
            }
            for line in lines {
                match (line.found, self.staleness(line, anchor)) {
                    (None, _) => self.explain_absence(line),
                    (_, Some(reason)) => line.set(InputState::Waiting, reason),
                    (Some(found), _) if !found.run.phase.is_end() => line.set(InputState::Waiting, "is running"),
                    (Some(found), _) => judge_end(line, found),
                }
                if line.state == InputState::Blocking && line.token().is_some_and(|token| released.contains(&token)) {
                    line.set(InputState::Ready, "was released by an operator");
                }
            }
        }
        // Each job that names the rule in `next_events` is enough by itself.
        if matches!(input[0][0].selector.source, Source::Naming(_)) {
            *input = input.remove(0).into_iter().map(|line| vec![line]).collect();
        }
    }

    fn explain_absence(&self, line: &mut Line) {
        match self.date.filter(|_| line.selector.fresh.is_none()) {
            Some(date) => line.set(InputState::Waiting, format_text!("has not run for {date}")),
            None => line.set(InputState::Waiting, "has not run"),
        }
    }

    /// Why an ended run is too far in time from the other inputs, if it is.
    fn staleness(&self, line: &Line, anchor: Option<Time>) -> Option<Text> {
        let run = line.found?.run;
        let gap = anchor? - run.ended_at?;
        let (key, limit) = match line.selector.fresh {
            Some(fresh) if gap > fresh => ("fresh", fresh),
            None if run.date.is_none() && gap > self.rule.within => ("within", self.rule.within),
            // A check always follows its loads, but an undated one cannot follow a date's loads for ever.
            None if run.date.is_none() && self.date.is_some() && -gap > self.rule.within => {
                ("within", self.rule.within)
            }
            _ => return None,
        };
        let side = if gap.is_negative() { "after" } else { "before" };
        let (gap, limit) = (duration(gap.abs().as_secs_f64()), duration(limit.as_secs_f64()));
        Some(format_text!("last ended {gap} {side} the other inputs, and `{key}` allows {limit}"))
    }

    fn judge_load(&self, line: &mut Line, Found { job, run, .. }: Found, expires: &mut Option<Time>) {
        if let Some(reason) = run.trouble() {
            return line.set(InputState::Blocking, reason);
        }
        if self.rule.within_limits.is_empty() {
            return;
        }
        let give_up_at = run.applied_at + self.rule.verdict_timeout;
        match job.verdict(run) {
            Some(verdict) => {
                if let Some(reason) = self.rule.within_limits.iter().find_map(|metric| verdict.objection(metric)) {
                    line.set(InputState::Blocking, reason.clone());
                }
            }
            None if self.now < give_up_at => {
                *expires = Some(expires.map_or(give_up_at, |other| other.min(give_up_at)));
                line.set(InputState::Waiting, "has not yet been judged by stats");
            }
            None => {
                let waited = duration(self.rule.verdict_timeout.as_secs_f64());
                line.set(InputState::Blocking, format_text!("was not judged within {waited}: is stats running?"));
            }
        }
    }
}

fn runs_of<'a, 'b>(inputs: &'b [Alternatives<'a>]) -> impl Iterator<Item = (&'b Line<'a>, &'a Sighting)> {
    inputs.iter().flatten().flatten().filter_map(|line| Some((line, line.found?.run)))
}

fn judge_check(line: &mut Line, check: Found, loads: &[Line]) {
    let is_named = |load: &Line| match load.selector.source {
        Source::Table(table) => check.run.has_table(table),
        _ => load.found.is_some_and(|load| load.run.tables.iter().any(|table| check.run.has_table(*table))),
    };
    let covers_all = !loads.iter().any(is_named);
    let covered = loads.iter().filter(|load| covers_all || is_named(load)).filter_map(|load| load.found);
    let is_part_of = |load: &Found| {
        load.name == check.name && load.run.run_id == check.run.run_id && load.run.began() <= check.run.began()
    };
    let newer = covered.filter(|load| !is_part_of(load)).find(|load| load.run.latest() > check.run.began());
    match (newer, check.run.trouble(), check.run.outcome) {
        (Some(load), ..) => line.set(InputState::Waiting, format_text!("has not run since {} did", load.name)),
        (_, Some(reason), _) => line.set(InputState::Blocking, reason),
        (_, _, Some(Outcome::Pass | Outcome::Warning)) => {}
        _ => line.set(InputState::Blocking, "completed with no outcome: it must report Pass, Warning or Fail"),
    }
}

/// An input stands as its best alternative does. Once it is met, the other alternatives are of no interest.
fn settle<'a>(input: Alternatives<'a>, lines: &mut Vec<Line<'a>>) -> InputState {
    let worst = |lines: &Vec<Line>| lines.iter().map(|line| line.state).max().unwrap_or(InputState::Waiting);
    let state = input.iter().map(worst).min().unwrap_or(InputState::Waiting);
    let counts = state == InputState::Ready;
    let shown = input.into_iter().filter(|alternative| !counts || worst(alternative) == state);
    lines.extend(shown.flatten().map(|line| Line { counts, ..line }));
    state
}
