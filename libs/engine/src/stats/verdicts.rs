//! The verdicts on one attempt's metrics, kept for its later revisions. Every ended run in the horizon has them, so they
//! are stored tightly.

use events::{Day, Level, Measure, OutlierKind, Text};
use serde::{Deserialize, Serialize};

/// Stored by their place in this list: add new ones at the end.
const COMMON: [&str; 11] = [
    "duration_s",
    "rows",
    "seconds_per_million_rows",
    "cpu_s",
    "bytes",
    "memory_bytes",
    "rows_read",
    "rows_rejected",
    "rows_total",
    "reject_pct",
    "reject_total_pct",
];

#[derive(Serialize, Deserialize)]
enum Name {
    Common(u8),
    Other(Text),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sla {
    level: Level,
    warning: Option<f64>,
    alert: Option<f64>,
    crossing: Option<Day>,
}

/// A [`Measure`] less its value, which the run has.
#[derive(Serialize, Deserialize)]
pub(super) struct Judged {
    name: Name,
    limits: Option<[f64; 3]>,
    sla: Option<Sla>,
    pub outlier: Option<OutlierKind>,
}

impl Judged {
    pub fn new(metric: &Text, measure: Measure) -> Self {
        let common = COMMON.iter().position(|name| name == metric);
        Judged {
            name: common.map_or_else(|| Name::Other(metric.clone()), |at| Name::Common(at as u8)),
            limits: measure
                .lower
                .zip(measure.expected)
                .zip(measure.upper)
                .map(|((lower, mid), upper)| [lower, mid, upper]),
            sla: measure.sla.map(|level| Sla {
                level,
                warning: measure.warning_limit,
                alert: measure.alert_limit,
                crossing: measure.crosses_limit_on,
            }),
            outlier: measure.outlier,
        }
    }

    pub fn metric(&self) -> &str {
        match &self.name {
            Name::Common(at) => COMMON.get(usize::from(*at)).unwrap_or(&""),
            Name::Other(name) => name,
        }
    }

    pub fn fill_in(&self, measure: &mut Measure) {
        if let Some(limits) = self.limits {
            [measure.lower, measure.expected, measure.upper] = limits.map(Some);
        }
        if let Some(Sla { level, warning, alert, crossing }) = self.sla {
            (measure.sla, measure.warning_limit, measure.alert_limit) = (Some(level), warning, alert);
            measure.crosses_limit_on = crossing;
        }
        measure.outlier = self.outlier;
    }
}
