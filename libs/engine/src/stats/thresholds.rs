//! SLA limits: as configured, and as numbers for one run.

use std::collections::BTreeMap;

use events::{Level, Text};
use serde::{Deserialize, Serialize};

use crate::schedule::Span;

/// A job of milliseconds can take many times its mean for no reason worth waking anybody.
pub(super) const SHORTEST_PAGED_SECONDS: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
enum Threshold {
    Plain(f64),
    /// Of the expected value.
    Percent(f64),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, a share of the mean such as \"125%\", or a time such as \"90m\"")]
enum Written {
    Number(f64),
    Text(String),
}

impl TryFrom<Written> for Threshold {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let text = match written {
            Written::Number(number) => number.to_string(),
            Written::Text(text) => text,
        };
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        let threshold = match text.trim().strip_suffix('%') {
            Some(percent) => number(percent).filter(|percent| *percent > 0.0).map(Threshold::Percent),
            None => number(&text).or_else(|| Some(text.parse::<Span>().ok()?.0.as_secs_f64())).map(Threshold::Plain),
        };
        threshold
            .ok_or(format!("{text:?} is not a number, a share of the mean such as \"125%\", or a time such as \"90m\""))
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Thresholds {
    warning: Option<Threshold>,
    alert: Option<Threshold>,
}

impl Thresholds {
    pub fn default_for(metric: &str) -> Self {
        let (warning, alert) = match metric {
            "duration_s" | "cpu_s" | "memory_bytes" => (Threshold::Percent(110.0), Threshold::Percent(125.0)),
            "cpu_pct" | "memory_pct" | "disk_pct" => (Threshold::Plain(80.0), Threshold::Plain(90.0)),
            _ => return Thresholds::default(),
        };
        Thresholds { warning: Some(warning), alert: Some(alert) }
    }

    /// A share of nothing is no limit, so it takes an expected value above zero.
    pub fn resolve(self, expected: Option<f64>) -> SlaLimits {
        let resolve = |threshold| match threshold {
            Threshold::Plain(limit) => Some(limit),
            Threshold::Percent(percent) => {
                expected.map(|expected| expected * percent / 100.0).filter(|limit| *limit > 0.0 && limit.is_finite())
            }
        };
        SlaLimits {
            warning: self.warning.and_then(resolve),
            alert: self.alert.and_then(resolve),
            plain_alert: matches!(self.alert, Some(Threshold::Plain(_))),
        }
    }

    /// The limit that a growing metric is heading for.
    pub fn plain_limit(self) -> Option<f64> {
        let plain = self.resolve(None);
        plain.alert.or(plain.warning)
    }

    fn check(self, metric: &str) -> Result<(), String> {
        for threshold in [self.warning, self.alert] {
            if let Some(Threshold::Percent(percent @ ..=100.0)) = threshold.filter(|_| metric.ends_with("_pct")) {
                return Err(format!(
                    "sla.{metric}: \"{percent}%\" would mean {percent}% of the mean; for a limit of {percent}%, write {percent}"
                ));
            }
        }
        match (self.warning, self.alert) {
            (Some(Threshold::Plain(warning)), Some(Threshold::Plain(alert)))
            | (Some(Threshold::Percent(warning)), Some(Threshold::Percent(alert)))
                if warning > alert =>
            {
                Err(format!("sla.{metric}: the warning limit is above the alert limit"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<Text, Thresholds>")]
pub(super) struct SlaTable(BTreeMap<Text, Thresholds>);

impl TryFrom<BTreeMap<Text, Thresholds>> for SlaTable {
    type Error = String;

    fn try_from(table: BTreeMap<Text, Thresholds>) -> Result<Self, String> {
        table.iter().try_for_each(|(metric, thresholds)| thresholds.check(metric))?;
        Ok(SlaTable(table))
    }
}

impl SlaTable {
    pub fn get(&self, metric: &str) -> Option<Thresholds> {
        self.0.get(metric).copied()
    }

    /// Merges limit by limit. A metric that is given none has none.
    pub fn overlaid(mut self, later: &SlaTable) -> Self {
        for (metric, later) in &later.0 {
            let known = self.0.entry(metric.clone()).or_default();
            *known = match later {
                Thresholds { warning: None, alert: None } => *later,
                _ => Thresholds { warning: later.warning.or(known.warning), alert: later.alert.or(known.alert) },
            };
        }
        self
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SlaLimits {
    pub warning: Option<f64>,
    pub alert: Option<f64>,
    plain_alert: bool,
}

impl SlaLimits {
    pub fn level(&self, value: f64) -> Option<Level> {
        let above = |limit: Option<f64>| limit.is_some_and(|limit| value > limit);
        match self.warning.or(self.alert) {
            None => None,
            _ if above(self.alert) => Some(Level::Alert),
            _ if above(self.warning) => Some(Level::Warning),
            _ => Some(Level::OK),
        }
    }

    /// The limit above which `level` holds.
    pub fn floor_of(&self, level: Level) -> Option<f64> {
        match level {
            Level::Alert => self.alert,
            Level::Warning => self.warning,
            _ => None,
        }
    }

    /// A learned limit marks many an ordinary run, so it pages only when the control limit is crossed too.
    pub fn is_worth_a_page(&self, metric: &str, value: f64, unusual: bool) -> bool {
        let is_brief = metric.ends_with("_s") && value <= SHORTEST_PAGED_SECONDS;
        self.level(value) == Some(Level::Alert) && (self.plain_alert || (unusual && !is_brief))
    }
}
