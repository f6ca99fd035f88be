//! All rules, indexed by what they watch, so that an event's cost does not grow with their number.

use events::{Text, Topic};
use foldhash::{HashMap, HashSet};
use globset::{Glob, GlobSet};
use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::input::{Input, Selector, Source, table_key};
use super::rule::{Rule, Trouble};
use crate::stats::{self, JobConfig};

/// How long a business date is remembered after its last event: long enough to reload last month's.
const KEEP: SignedDuration = SignedDuration::from_hours(40 * 24);

/// One rule's interest in one source.
pub(super) struct Watch {
    pub rule: usize,
    pub selector: Selector,
    pub check: bool,
}

pub struct Rules {
    rules: Vec<Rule>,
    places: HashMap<Text, usize>,
    watches: HashMap<Source, Vec<Watch>>,
    globs: GlobSet,
    /// In the order of `globs`.
    glob_texts: Vec<Text>,
    jobs: Option<stats::Config>,
    pub(super) has_tables: bool,
    /// The metrics that some rule has in `within_limits`.
    pub(super) limited: HashSet<Text>,
    pub(super) keep: SignedDuration,
    pub(super) zone: TimeZone,
}

impl Rules {
    pub fn new(mut rules: Vec<Rule>, jobs: &[JobConfig], zone: TimeZone) -> Result<Rules, String> {
        let mut places = HashMap::default();
        let mut watches = HashMap::<Source, Vec<Watch>>::default();
        let mut keep = KEEP;
        for (place, rule) in rules.iter_mut().enumerate() {
            rule.validate()?;
            if places.insert(rule.name.clone(), place).is_some() {
                return Err(format!("two refresh rules are named {}", rule.name));
            }
            if rule.after.is_empty() {
                rule.after.push(Input::naming(&rule.name));
            }
            for (selector, check) in rule.selectors() {
                keep = keep.max(selector.fresh.unwrap_or(rule.within));
                let watch = Watch { rule: place, selector: selector.clone(), check };
                watches.entry(selector.source.clone()).or_default().push(watch);
            }
        }
        let mut glob_texts: Vec<Text> = (watches.keys())
            .filter_map(|source| if let Source::Glob(text) = source { Some(text.clone()) } else { None })
            .collect();
        glob_texts.sort_unstable();
        let globs = (glob_texts.iter().map(|text| Glob::new(text)).collect::<Result<Vec<_>, _>>())
            .and_then(GlobSet::new)
            .map_err(|error| format!("the refresh rules' globs cannot be used: {error}"))?;
        let has_tables = watches.keys().any(|source| matches!(source, Source::Table(_)));
        let limited = rules.iter().flat_map(|rule| rule.within_limits.iter().cloned()).collect();
        let jobs = (!jobs.is_empty()).then(|| stats::Config::new(jobs, zone.clone()));
        let rules = Rules { rules, places, watches, globs, glob_texts, jobs, has_tables, limited, keep, zone };
        match rules.cycle() {
            Some(cycle) => Err(format!(
                "refresh rules would fire each other for ever: {}. If a job shares a rule's name, give the rule \
                 another `report_as`",
                cycle.join(" -> ")
            )),
            None => Ok(rules),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Rule> {
        self.places.get(name).map(|place| &self.rules[*place])
    }

    /// In the order of the configuration.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> {
        self.rules.iter()
    }

    /// The topics that these rules need to read.
    pub fn topics(&self) -> Vec<Topic> {
        let fires_on = |trouble| self.iter().any(|rule| rule.on.contains(&trouble));
        let needs = [
            (Topic::Status, true),
            (Topic::Commands, true),
            (Topic::Runs, !self.limited.is_empty()),
            (Topic::Outliers, fires_on(Trouble::Outlier)),
            (Topic::Sla, fires_on(Trouble::SlaAlert)),
        ];
        needs.into_iter().filter_map(|(topic, needed)| needed.then_some(topic)).collect()
    }

    pub(super) fn watching(&self, source: &Source) -> impl Iterator<Item = (&Rule, &Watch)> + use<'_> {
        self.watches.get(source).into_iter().flatten().map(|watch| (&self.rules[watch.rule], watch))
    }

    /// The watched sources that a job belongs to by its name alone.
    pub(super) fn sources_named(&self, job: &Text) -> Vec<Source> {
        let globs = if self.globs.is_empty() { Vec::new() } else { self.globs.matches(job.as_str()) };
        let globs = globs.into_iter().map(|place| Source::Glob(self.glob_texts[place].clone()));
        [Source::Job(job.clone())].into_iter().filter(|source| self.watches(source)).chain(globs).collect()
    }

    pub(super) fn watches(&self, source: &Source) -> bool {
        self.watches.contains_key(source)
    }

    /// The labels within whose values a job's events with no run id pair up, as they do in stats.
    pub(super) fn group_by(&self, job: &Text) -> Vec<Text> {
        self.jobs.as_ref().map(|jobs| jobs.group_by(job)).unwrap_or_default()
    }

    /// The rules that a rule's own result can fire. A glob never matches its own rule's result.
    fn followers(&self, place: usize) -> Vec<usize> {
        let result = &self.rules[place].report_as;
        let mut sources = self.sources_named(result);
        sources.push(Source::Table(table_key(result)));
        let watches = sources.iter().flat_map(|source| self.watching(source)).map(|(_, watch)| watch);
        watches
            .filter(|watch| watch.selector.is_at(&None, &None))
            .filter(|watch| watch.rule != place || matches!(watch.selector.source, Source::Job(_)))
            .map(|watch| watch.rule)
            .collect()
    }

    /// A depth-first search with its own stack, as a chain can be thousands of rules long.
    fn cycle(&self) -> Option<Vec<&str>> {
        let mut visited = vec![false; self.rules.len()];
        let mut on_path = visited.clone();
        let mut path: Vec<(Option<usize>, Vec<usize>)> = vec![(None, (0..self.rules.len()).rev().collect())];
        while let Some((current, rest)) = path.last_mut() {
            match rest.pop() {
                Some(next) if on_path[next] => {
                    let cycle = path.iter().filter_map(|(place, _)| *place).skip_while(|place| *place != next);
                    return Some(cycle.chain([next]).map(|place| self.rules[place].name.as_str()).collect());
                }
                Some(next) if visited[next] => {}
                Some(next) => {
                    (visited[next], on_path[next]) = (true, true);
                    path.push((Some(next), self.followers(next)));
                }
                None => {
                    current.inspect(|place| on_path[*place] = false);
                    path.pop();
                }
            }
        }
        None
    }
}
