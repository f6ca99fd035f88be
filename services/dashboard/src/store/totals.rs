//! Sums over runs.

use anyhow::Result;
use events::{Day, Level, Outcome, Phase, Run};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

/// The lengths in days of the spans that `totals` keeps, longest first.
pub(crate) const SPANS: [i32; 3] = [64, 8, 1];

/// The fewest aligned spans that make up a period, each as its length and first day.
pub(crate) fn spans_covering(from: Day, to: Day) -> impl Iterator<Item = (i32, i32)> {
    let mut day = from.0;
    std::iter::from_fn(move || {
        let days = SPANS.into_iter().find(|days| day.rem_euclid(*days) == 0 && day + days - 1 <= to.0)?;
        day += days;
        Some((days, day - days))
    })
}

macro_rules! totals {
    ($($sum:ident),+) => {
        /// Whole numbers, so that taking a revised run out again leaves no rounding error behind.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub(crate) struct Totals {
            $(pub $sum: i64,)+
            /// A maximum cannot be taken out again: it is the highest that any attempt reported.
            pub peak_memory_bytes: i64,
        }

        impl Totals {
            pub fn add(&mut self, other: &Totals) {
                $(self.$sum = self.$sum.wrapping_add(other.$sum);)+
                self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
            }

            pub fn negated(self) -> Totals {
                Totals { $($sum: self.$sum.wrapping_neg(),)+ peak_memory_bytes: 0 }
            }
        }
    };
}

totals!(
    runs,
    running,
    failed,
    checks_passed,
    checks_warned,
    checks_failed,
    sla_ok,
    sla_warning,
    sla_alert,
    abnormal,
    alert_ms,
    timed_runs,
    duration_ms,
    cpu_ms,
    rows,
    rows_read,
    rows_rejected
);

/// Keeps one absurd value from overflowing a sum.
const LARGEST: f64 = 1e15;

impl Totals {
    pub fn of(run: &Run) -> Totals {
        let whole = |value: f64| value.round().clamp(-LARGEST, LARGEST) as i64;
        let metric = |name, scale: f64| run.metrics.get(name).map(|measure| whole(measure.value * scale));
        if !run.status.is_end() {
            return Totals { runs: 1, running: 1, ..Totals::default() };
        }
        let completed = run.status == Phase::Completed;
        let levels = || run.metrics.iter().filter_map(|(_, measure)| measure.sla);
        let sla = levels().filter(|level| *level != Level::Unknown).max();
        let in_alert = run.metrics.get("duration_s").and_then(|took| Some(took.value - took.alert_limit?));
        let duration_ms = metric("duration_s", 1000.0).filter(|_| completed);
        let rows = metric("rows", 1.0).unwrap_or(0);
        let rows_rejected = metric("rows_rejected", 1.0).unwrap_or(0);
        Totals {
            runs: 1,
            running: 0,
            failed: (!completed).into(),
            checks_passed: (run.outcome == Some(Outcome::Pass)).into(),
            checks_warned: (run.outcome == Some(Outcome::Warning)).into(),
            checks_failed: (run.outcome == Some(Outcome::Fail)).into(),
            sla_ok: (sla == Some(Level::OK)).into(),
            sla_warning: (sla == Some(Level::Warning)).into(),
            sla_alert: (sla == Some(Level::Alert)).into(),
            abnormal: run.metrics.iter().any(|(_, measure)| measure.outlier.is_some()).into(),
            alert_ms: in_alert.map_or(0, |seconds| whole(seconds.max(0.0) * 1000.0)),
            timed_runs: duration_ms.is_some().into(),
            duration_ms: duration_ms.unwrap_or(0),
            cpu_ms: metric("cpu_s", 1000.0).unwrap_or(0),
            rows: if completed { rows } else { 0 },
            rows_read: metric("rows_read", 1.0).unwrap_or(rows + rows_rejected),
            rows_rejected,
            peak_memory_bytes: metric("memory_bytes", 1.0).unwrap_or(0),
        }
    }

    pub fn read(row: &Row, column: usize) -> Result<Totals> {
        Ok(postcard::from_bytes(row.get_ref(column)?.as_blob()?)?)
    }

    pub fn to_bytes(self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(&self, Vec::with_capacity(64))?)
    }

    /// The worst SLA status of any run.
    pub fn sla(&self) -> Option<Level> {
        let counts = [(self.sla_alert, Level::Alert), (self.sla_warning, Level::Warning), (self.sla_ok, Level::OK)];
        counts.into_iter().find(|(count, _)| *count > 0).map(|(_, level)| level)
    }

    /// Of Completed runs.
    pub fn mean_duration_s(&self) -> Option<f64> {
        (self.timed_runs > 0).then(|| self.duration_ms as f64 / 1000.0 / self.timed_runs as f64)
    }

    pub fn reject_pct(&self) -> Option<f64> {
        (self.rows_read > 0).then(|| 100.0 * self.rows_rejected as f64 / self.rows_read as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_cover_each_day_of_a_period_once_and_are_few() {
        for from in -70..70 {
            for length in [0, 1, 7, 8, 30, 64, 365, 1000] {
                let spans: Vec<_> = spans_covering(Day(from), Day(from + length)).collect();
                let days: Vec<_> = spans.iter().flat_map(|(days, first)| *first..first + days).collect();
                assert_eq!(days, (from..=from + length).collect::<Vec<_>>());
                assert!(spans.len() as i32 <= 28 + length / 64);
            }
        }
    }
}
