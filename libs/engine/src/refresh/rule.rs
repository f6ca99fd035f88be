//! When one refresh should happen. Where it is sent is no concern of the engine.

use events::{Id, Text};
use jiff::SignedDuration;
use serde::Deserialize;

use super::input::{Input, Selector};
use crate::schedule::Schedule;

/// Something other than ready data that a rule can fire on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Failure,
    Outlier,
    SlaAlert,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Text,
    pub owner: Option<Text>,
    pub after: Vec<Input>,
    pub checks: Vec<Input>,
    /// If any, the rule fires on these in any job of `after`, and not on its data.
    pub on: Vec<Trouble>,
    pub within_limits: Vec<Text>,
    /// How far apart in time an input with no business date may be from the others.
    pub within: SignedDuration,
    pub settle: SignedDuration,
    pub min_interval: SignedDuration,
    /// How long `within_limits` waits for stats before the rule shows as Blocked.
    pub verdict_timeout: SignedDuration,
    pub due: Option<Schedule>,
    pub tries: i32,
    /// The job name under which each result goes to `status`.
    pub report_as: Text,
    /// False when the `refreshes` topic is the only target.
    pub delivers: bool,
    /// Whether a try lasts until the work is done. If it only hands the work over, its milliseconds say nothing of the
    /// refresh, and limits on them would page at the first retry. Its result then has no start and no duration.
    pub is_timed: bool,
}

impl Rule {
    /// A rule with every default, which fires through `next_events`.
    pub fn named(name: Text) -> Rule {
        Rule {
            report_as: name.clone(),
            name,
            owner: None,
            after: Vec::new(),
            checks: Vec::new(),
            on: Vec::new(),
            within_limits: Vec::new(),
            within: SignedDuration::from_hours(6),
            settle: SignedDuration::ZERO,
            min_interval: SignedDuration::ZERO,
            verdict_timeout: SignedDuration::from_mins(5),
            due: None,
            tries: 10,
            delivers: false,
            is_timed: false,
        }
    }

    pub fn validate(&self) -> Result<(), String> {
        for name in [&self.name, &self.report_as] {
            if name.is_empty() || name.trim() != name || name.len() > 200 || name.contains(char::is_control) {
                return Err(format!(
                    "{name:?} cannot name a refresh: use 1 to 200 characters, with no space at an end"
                ));
            }
        }
        let has_conditions = !self.checks.is_empty()
            || !self.within_limits.is_empty()
            || self.due.is_some()
            || self.selectors().any(|(selector, _)| selector.fresh.is_some());
        match () {
            () if !(1..=1000).contains(&self.tries) => Err("`tries` must be from 1 to 1000".into()),
            () if self.on.is_empty() => Ok(()),
            () if self.after.is_empty() => {
                Err(r#"`on` needs the jobs to watch in `after`; ["*"] is all of them"#.into())
            }
            () if has_conditions => {
                Err("`on` cannot be combined with `checks`, `within_limits`, `fresh` or `due`".into())
            }
            () => Ok(()),
        }
    }

    /// Each selector, and whether it is a check's.
    pub(super) fn selectors(&self) -> impl Iterator<Item = (&Selector, bool)> {
        let loads = self.after.iter().flat_map(|input| &input.any).map(|selector| (selector, false));
        loads.chain(self.checks.iter().flat_map(|input| &input.any).map(|selector| (selector, true)))
    }

    /// Changes when the rule could come to another decision on the same events.
    pub(super) fn fingerprint(&self) -> u64 {
        Id::of(format!("{:?}", (&self.after, &self.checks, &self.on, &self.within_limits, self.within))).short()
    }
}
