use events::OutlierKind::High;
use limits::{Limits, Method, Window};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error;

use crate::Job;

fn assert_textbook(limits: Limits, values: &[f64]) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let width = (3.0 * deviation).max(0.01 * mean);
    assert_eq!(limits.samples as usize, values.len());
    for (found, right) in
        [(limits.expected, mean), (limits.lower, (mean - width).max(0.0)), (limits.upper, mean + width)]
    {
        assert!((found - right).abs() <= 1e-9 * right, "{found} is not {right}");
    }
}

/// Returns the values that were accepted.
fn feed(job: &mut Job, runs: usize) -> Vec<f64> {
    let values: Vec<f64> =
        (0..runs).map(|run| if run % 50 == 49 { 9999.5 } else { 900.5 + 200.0 * job.random.f64() }).collect();
    values.into_iter().filter(|&value| job.run(value).is_none()).collect()
}

#[test]
fn limits_are_the_mean_and_three_deviations_of_the_accepted_values_in_the_window() {
    for (window, kept) in [(Window::Runs(20), 20), (Window::Runs(100), 100), (Window::All, usize::MAX)] {
        let mut job = Job::daily(Method::ThreeSigma);
        job.settings.window = window;
        let mut accepted = feed(&mut job, 12);
        for _ in 0..20 {
            accepted.extend(feed(&mut job, 53));
            assert_textbook(job.limits(), &accepted[accepted.len().saturating_sub(kept)..]);
        }
    }
}

#[test]
fn a_huge_value_leaves_no_trace_once_it_has_left_the_window() {
    let mut job = Job::daily(Method::ThreeSigma);
    job.settings.window = Window::Runs(20);
    job.run(1e18);
    let accepted = feed(&mut job, 20);
    assert_textbook(job.limits(), &accepted);
}

#[test]
fn limits_are_no_narrower_than_one_per_cent_nor_than_two_for_whole_numbers() {
    for (value, lower, upper) in [(1000.0, 990.0, 1010.0), (10.0, 8.0, 12.0), (12.5, 12.375, 12.625), (1.0, 0.0, 3.0)] {
        let mut job = Job::daily(Method::ThreeSigma);
        (0..10).for_each(|_| assert_eq!(job.run(value), None));
        assert_eq!((job.limits().lower, job.limits().upper), (lower, upper));
    }
}

#[test]
fn a_forgotten_value_is_as_if_never_seen() {
    let mut job = Job::daily(Method::ThreeSigma);
    job.run(5000.5);
    let accepted = feed(&mut job, 15);
    assert!(job.baseline.forget(job.now, 5000.5, &job.settings));
    assert_textbook(job.limits(), &accepted);

    job.settings.window = Window::All;
    job.run(1000.5);
    assert!(!job.baseline.forget(job.now, 1000.5, &job.settings), "only a rebuild can");
}

#[test]
fn a_changed_window_keeps_judging() {
    let mut job = Job::daily(Method::ThreeSigma);
    let mut accepted = feed(&mut job, 40);
    job.settings.window = Window::Runs(15);
    accepted.extend(feed(&mut job, 1));
    assert_textbook(job.limits(), &accepted[26..]);

    job.settings.window = Window::All;
    accepted.extend(feed(&mut job, 30));
    assert_textbook(job.limits(), &accepted[26..]);

    job.settings.window = Window::Runs(25);
    assert_eq!(feed(&mut job, 2).len(), 2);
    assert_eq!(job.run(2000.0), Some(High));
    let accepted = feed(&mut job, 25);
    assert_textbook(job.limits(), &accepted);
}

#[test]
fn a_window_is_a_number_of_runs_or_all() {
    fn read<'a>(value: impl IntoDeserializer<'a, Error>) -> Result<Window, String> {
        Window::deserialize(value.into_deserializer()).map_err(|error| error.to_string())
    }
    assert_eq!((read(30), read("All")), (Ok(Window::Runs(30)), Ok(Window::All)));
    for refused in [read(1), read(-5), read(10_001), read("30d")] {
        assert!(refused.unwrap_err().ends_with("expected a number of runs from 2 to 10000, or \"all\""));
    }
}
