//! Assembles the runs of the jobs that rules watch, and says which rules each change concerns.

use std::collections::BTreeSet;
use std::sync::Arc;

use events::{Day, Phase, Run, Status, Text, Time};
use foldhash::HashMap;
use machine::Keyed;

use super::input::{Selector, Source, name_key, table_key};
use super::job::{Job, JobRecord};
use super::rule::Rule;
use super::rules::{Rules, Watch};
use super::sighting::{Sighting, Verdict};
use crate::runs::Change;

const SPACE: u8 = b'r';
/// Jobs followed through globs, tables and `next_events`. One that a rule names in full is always followed.
const MOST_JOBS: usize = 100_000;

/// A change to a run, for one rule that watches it.
pub(super) struct Notice<'a> {
    pub rule: &'a Rule,
    pub watch: &'a Watch,
    pub name: &'a Text,
    pub owner: Option<&'a Text>,
    pub run: &'a Sighting,
    /// False if `run` is what the run used to be, under another date or with other tables.
    pub is_current: bool,
}

pub(super) struct Router {
    rules: Arc<Rules>,
    pub jobs: Keyed<Job>,
    /// The jobs seen for each watched source. Derived from `jobs`.
    members: HashMap<Source, BTreeSet<Text>>,
    /// Spares each event a match against every glob.
    named: HashMap<Text, Arc<[Source]>>,
    /// When this process started: no run is read earlier than that, however old its record.
    wall: Time,
    /// Events left out because too many jobs are followed.
    pub refused: u64,
}

impl Router {
    pub fn new(rules: Arc<Rules>) -> Router {
        let (members, named) = Default::default();
        Router { rules, jobs: Keyed::new(SPACE), members, named, wall: Time(0), refused: 0 }
    }

    pub fn start(&mut self, wall: Time) {
        self.wall = wall;
        self.jobs.update_all(|name, job| {
            let stated = job.record.sightings().flat_map(|run| stated(&self.rules, run));
            for source in self.rules.sources_named(name).into_iter().chain(stated) {
                self.members.entry(source).or_default().insert(name.clone());
            }
        });
    }

    pub fn members(&self, source: &Source) -> impl Iterator<Item = (&Text, &JobRecord)> {
        let names = self.members.get(source).into_iter().flatten();
        names.filter_map(|name| Some((name, &self.jobs.get(name)?.record)))
    }

    /// The newest business date that the rule's inputs give, if they give any.
    pub fn newest_date(&self, rule: &Rule) -> Option<Day> {
        let selectors = rule.selectors().filter(|(selector, _)| selector.fresh.is_none());
        selectors.flat_map(|(selector, _)| self.members(&selector.source)).filter_map(|(_, job)| job.usual_date()).max()
    }

    fn named(&mut self, name: &Text) -> Arc<[Source]> {
        if self.named.len() > MOST_JOBS {
            self.named.clear();
        }
        self.named.entry(name.clone()).or_insert_with(|| self.rules.sources_named(name).into()).clone()
    }

    /// A job stays followed for a while after the last rule has let go of it. If the rule returns, as it does when
    /// replicas take turns during a rolling restart, it must not find an input Completed that has since started again.
    fn follows(&mut self, name: &Text, named: &[Source], is_stated: bool) -> bool {
        if self.jobs.get(name).is_some() || matches!(named.first(), Some(Source::Job(_))) {
            return true;
        }
        let (is_wanted, has_room) = (is_stated || !named.is_empty(), self.jobs.iter().len() < MOST_JOBS);
        self.refused += u64::from(is_wanted && !has_room);
        is_wanted && has_room
    }

    pub fn status(&mut self, event: Status, now: Time, mut tell: impl FnMut(Notice)) {
        let (name, named) = (event.name.clone(), self.named(&event.name));
        let is_stated = is_stated(&self.rules, event.source_to_target.iter(), &event.next_events);
        if !self.follows(&name, &named, is_stated) {
            return;
        }
        let Router { rules, jobs, members, wall, .. } = self;
        let mut desk = Desk { rules, members, name: &name, named: &named, now, applied_at: now.max(*wall) };
        jobs.update(&name, |Job { runs, record }| {
            if is_stated || !named.is_empty() || record.profile().is_none() {
                record.keep_until(now + rules.keep);
            }
            runs.apply(event, now, &rules.group_by(&name), |change| desk.file(record, &change, &mut tell));
        });
    }

    /// Takes a record of the `runs` topic, for `within_limits`.
    pub fn verdict(&mut self, run: &Run, now: Time, mut tell: impl FnMut(Notice)) {
        if run.status != Phase::Completed {
            return;
        }
        let named = self.named(&run.name);
        let is_stated = is_stated(&self.rules, run.source_to_target.iter(), &run.next_events);
        if !self.follows(&run.name, &named, is_stated) {
            return;
        }
        let Router { rules, jobs, members, .. } = self;
        let desk = Desk { rules, members, name: &run.name, named: &named, now, applied_at: now };
        let Some(verdict) = Verdict::of(run, |metric| rules.limited.contains(metric)) else { return };
        if !desk.wants(&run.stage, &run.task) {
            return;
        }
        jobs.update(&run.name, |Job { record, .. }| {
            if record.profile().is_none() {
                record.keep_until(now + rules.keep);
            }
            if let Some(judged) = record.judge(run.business_date, verdict, now) {
                desk.tell(record, &judged, true, &mut |notice: Notice| {
                    if !notice.rule.within_limits.is_empty() {
                        tell(notice);
                    }
                });
            }
        });
    }

    /// The rules that have this job, stage or task in `after`.
    pub fn watchers(&mut self, name: &Text, stage: &Option<Text>, task: &Option<Text>, mut tell: impl FnMut(&Rule)) {
        let named = self.named(name);
        let tables = self.jobs.get(name).and_then(|job| job.record.profile()).into_iter().flat_map(|job| &job.tables);
        for source in named.iter().cloned().chain(tables.map(|key| Source::Table(*key))) {
            let watching = self.rules.watching(&source).filter(|(_, watch)| watch.selector.is_at(stage, task));
            watching.filter(|(rule, _)| rule.report_as != *name).for_each(|(rule, _)| tell(rule));
        }
    }

    pub fn fire(&mut self, now: Time, mut tell: impl FnMut(Notice)) {
        let Router { rules, jobs, members, wall, .. } = self;
        jobs.fire(now, |name, job, due| {
            let named = rules.sources_named(name);
            if job.record.profile().is_some_and(|profile| profile.expires > due) {
                let mut desk = Desk { rules, members, name, named: &named, now, applied_at: now.max(*wall) };
                return job.runs.fire(name, due, |change| desk.file(&mut job.record, &change, &mut tell));
            }
            for source in named.into_iter().chain(job.record.sightings().flat_map(|run| stated(rules, run))) {
                members.get_mut(&source).map(|names| names.remove(name));
            }
            job.forget();
        });
    }
}

fn is_stated<'a>(rules: &Rules, edges: impl Iterator<Item = &'a events::Edge>, next_events: &[Text]) -> bool {
    let tables = edges.take_while(|_| rules.has_tables).filter_map(|edge| edge.target.as_deref());
    let tables = tables.map(|table| Source::Table(table_key(table)));
    tables.chain(next_events.iter().map(|name| Source::Naming(name_key(name)))).any(|source| rules.watches(&source))
}

/// The watched sources that a run belongs to by what it says.
fn stated<'a>(rules: &'a Rules, run: &'a Sighting) -> impl Iterator<Item = Source> + 'a {
    let sources = run.tables.iter().copied().map(Source::Table).chain(run.next.iter().copied().map(Source::Naming));
    sources.filter(|source| rules.watches(source))
}

/// Where the changes to one job's runs are handed in.
struct Desk<'a> {
    rules: &'a Rules,
    members: &'a mut HashMap<Source, BTreeSet<Text>>,
    name: &'a Text,
    named: &'a [Source],
    now: Time,
    applied_at: Time,
}

impl Desk<'_> {
    fn wants(&self, stage: &Option<Text>, task: &Option<Text>) -> bool {
        let is_at = |selector: &Selector| selector.is_at(stage, task);
        (stage.is_none() && task.is_none())
            || self.named.iter().flat_map(|source| self.rules.watching(source)).any(|(_, watch)| is_at(&watch.selector))
    }

    fn file(&mut self, record: &mut JobRecord, change: &Change<()>, tell: &mut impl FnMut(Notice)) {
        let Run { stage, task, .. } = &change.run;
        if !change.revised || !(self.wants(stage, task) || record.has_step(stage, task)) {
            return;
        }
        let Some((before, run)) = record.note(change, self.now, self.applied_at) else { return };
        for source in self.named.iter().cloned().chain(stated(self.rules, &run)) {
            self.members.entry(source).or_default().insert(self.name.clone());
        }
        if let Some(before) =
            before.filter(|old| (old.date, &old.tables, &old.next) != (run.date, &run.tables, &run.next))
        {
            self.tell(record, &before, false, tell);
        }
        self.tell(record, &run, true, tell);
    }

    fn tell(&self, record: &JobRecord, run: &Sighting, is_current: bool, tell: &mut impl FnMut(Notice)) {
        for source in self.named.iter().cloned().chain(stated(self.rules, run)) {
            for (rule, watch) in self.rules.watching(&source) {
                if run.is_meant_by(&watch.selector, watch.check) && rule.report_as != *self.name {
                    tell(Notice { rule, watch, name: self.name, owner: record.owner(), run, is_current });
                }
            }
        }
    }
}
