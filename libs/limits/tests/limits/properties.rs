use events::Time;
use limits::{Baseline, Limits, Method, Sample, Settings, Window};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{DAY, HOUR};

#[derive(Clone, Debug)]
struct Step {
    gap: i64,
    value: f64,
    /// It is sent this many times, with a little noise, so that models get to settle on it.
    runs: u8,
    action: u8,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let extremes = prop::sample::select(vec![0.0, f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, -1.0]);
    let any_finite = any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |value| value.is_finite());
    let value = prop_oneof![extremes, any_finite, 0.0..2000.0, (0..20).prop_map(f64::from)];
    let gap = prop::sample::select(vec![0, 1, 60_000, HOUR, DAY, DAY, 40 * DAY, -HOUR, i64::MAX / 3, i64::MIN / 3]);
    let step = (gap, value, 1..30u8, 0..12u8).prop_map(|(gap, value, runs, action)| Step { gap, value, runs, action });
    prop::collection::vec(step, 1..25)
}

fn settings() -> impl Strategy<Value = Settings> {
    let choices =
        [(Method::Adaptive, Window::All), (Method::ThreeSigma, Window::All), (Method::ThreeSigma, Window::Runs(7))];
    (prop::sample::select(choices.to_vec()), 0..15u32).prop_map(|((method, window), min_runs)| Settings {
        method,
        window,
        min_runs,
        ..Settings::default()
    })
}

/// Calls `each` to observe every sample.
fn play(steps: &[Step], settings: &Settings, mut each: impl FnMut(&mut Baseline, Sample)) {
    let (mut baseline, mut at) = (Baseline::default(), Time(0));
    for step in steps {
        for run in 0..step.runs {
            at = Time(at.0.saturating_add(step.gap));
            let value = step.value * (1.0 - f64::from(run % 3 * (step.action % 2)) / 50.0);
            let copy_of = (step.action == 2).then_some(u64::from(run / 4));
            each(&mut baseline, Sample { at, value, copy_of, zero_is_empty: step.action != 3 });
        }
        match step.action {
            0 => baseline.accept(at, step.value, settings),
            4 => _ = baseline.forget(at, step.value, settings),
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn limits_are_finite_and_in_order_for_any_finite_values(steps in steps(), settings in settings()) {
        let mut negative = false;
        play(&steps, &settings, |baseline, sample| {
            negative |= sample.value < 0.0;
            baseline.crossing(sample.value);
            if let Some(verdict) = baseline.observe(sample, &settings) {
                let Limits { expected, lower, upper, .. } = verdict.limits;
                assert!(f64::MIN <= lower && lower <= expected && expected <= upper && upper <= f64::MAX, "{verdict:?}");
                assert!(negative || lower.is_sign_positive(), "{verdict:?}");
            }
        });
    }

    #[test]
    fn a_series_recovers_from_anything(steps in steps(), settings in settings()) {
        let mut last = Baseline::default();
        play(&steps, &settings, |baseline, sample| {
            baseline.observe(sample, &settings);
            last.clone_from(baseline);
        });
        prop_assume!(settings.method == Method::Adaptive || settings.window != Window::All);
        let mut random = fastrand::Rng::with_seed(1);
        let start = last.newest().unwrap_or_default().0.clamp(0, 1000 * 365 * DAY);
        let run = |day| last.observe(Sample::new(Time(start + day * DAY), 980.0 + 40.0 * random.f64()), &settings);
        let limits = (0..1000).filter_map(run).last().unwrap().limits;
        prop_assert!(limits.lower > 500.0 && limits.upper < 2000.0, "{limits:?}");
    }

    #[test]
    fn storing_and_restoring_before_every_value_changes_no_verdict(steps in steps(), settings in settings()) {
        let (mut straight, mut restored) = (Vec::new(), Vec::new());
        play(&steps, &settings, |baseline, sample| straight.push(baseline.observe(sample, &settings)));
        play(&steps, &settings, |baseline, sample| {
            *baseline = postcard::from_bytes(&postcard::to_stdvec(baseline).unwrap()).unwrap();
            restored.push(baseline.observe(sample, &settings));
        });
        prop_assert_eq!(straight, restored);
    }
}
