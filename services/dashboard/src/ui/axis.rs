//! A chart's vertical scale.

use events::words;

pub(super) struct Axis {
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    /// The least range with round ticks that holds every value.
    pub fn over(metric: &str, values: impl Iterator<Item = f64>) -> Axis {
        let values = values.filter(|value| value.is_finite()).map(|value| value.clamp(-1e300, 1e300));
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 0.0) } else { (low, high) };
        let size = low.abs().max(high.abs());
        let (low, high) = match high - low {
            _ if size < 1e-12 => (0.0, 1.0),
            range if range < size * 0.02 => (low - size * 0.01, high + size * 0.01),
            _ => (low, high),
        };
        let step = round_step((high - low) / 4.0, metric.ends_with("_s") || metric.starts_with("seconds_"));
        Axis { low: (low / step).floor() * step, high: (high / step).ceil() * step, step }
    }

    /// From 0 at the top to 1 at the bottom, and a little beyond for a value off the scale.
    pub fn place(&self, value: f64) -> f64 {
        ((self.high - value) / (self.high - self.low)).clamp(-0.1, 1.1)
    }

    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        (0..=((self.high - self.low) / self.step).round() as u32).map(|tick| self.low + f64::from(tick) * self.step)
    }
}

fn round_step(least: f64, is_time: bool) -> f64 {
    const TIMES: [u32; 14] = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
    const DAY: f64 = 86_400.0;
    if is_time && least > DAY / 2.0 {
        return DAY * round_step((least / DAY).max(1.0), false);
    }
    let on_the_clock = TIMES.into_iter().map(f64::from).find(|step| is_time && least > 5.0 && *step >= least);
    let power = 10f64.powf(least.log10().floor());
    on_the_clock
        .or([1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| *step >= least))
        .unwrap_or(10.0 * power)
}

/// Shorter than the value in words: `1.2M`, `1h 30m`.
pub(super) fn tick_label(metric: &str, value: f64) -> String {
    let words = words::metric_value(metric, value);
    if value.abs() >= 1e3 && words == words::number(value) {
        let scales = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
        if let Some((scale, suffix)) = scales.into_iter().find(|(scale, _)| value.abs() >= *scale) {
            return format!("{}{suffix}", (value / scale * 1000.0).round() / 1000.0);
        }
    }
    if words.matches(' ').count() == 3 {
        return words.replace(" min", "m").replace(" h", "h").replace(" s", "s").replace(" d", "d");
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_finite_values_get_a_few_ticks_and_a_place() {
        let values = [0.0, 5e-324, 1e-9, 0.3, -7.0, 1e6, 1e6 + 1.0, 3601.0, f64::MAX, f64::MIN];
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            for metric in ["rows", "duration_s"] {
                let axis = Axis::over(metric, [a, b].into_iter());
                assert!((2..=7).contains(&axis.ticks().count()), "{a} {b}");
                assert!(axis.place(a).is_finite() && axis.place(b).is_finite(), "{a} {b}");
            }
        }
    }

    #[test]
    fn ticks_are_round_in_their_unit() {
        let labels = |metric, low, high| -> Vec<String> {
            Axis::over(metric, [low, high].into_iter()).ticks().map(|tick| tick_label(metric, tick)).collect()
        };
        assert_eq!(labels("duration_s", 3000.0, 7000.0), ["30 min", "1 h", "1h 30m", "2 h"]);
        assert_eq!(labels("rows", 990_000.0, 1_030_000.0), ["990k", "1M", "1.01M", "1.02M", "1.03M"]);
    }
}
