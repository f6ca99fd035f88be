use limits::Method;

use crate::{DAY, HOUR, Job};

/// A disk at 40% that fills by half a point a day, with a daily swing.
fn fill(job: &mut Job, days: i64, per_day: f64) {
    for run in 0..days * DAY / job.pace {
        let day = (run * job.pace) as f64 / DAY as f64;
        let value = 40.0 + per_day * day + (day * std::f64::consts::TAU).sin() + job.random.f64() - 0.5;
        job.run(value);
    }
}

#[test]
fn a_growing_series_gets_the_date_on_which_it_reaches_a_limit() {
    for (method, pace) in [(Method::Adaptive, DAY), (Method::ThreeSigma, DAY), (Method::Adaptive, HOUR)] {
        let mut job = Job::new(method, pace, 1);
        fill(&mut job, 40, 0.5);
        let days = job.baseline.crossing(80.0).unwrap().seconds_since(job.now) / 86_400.0;
        assert!((days - 40.0).abs() < 3.0, "{days} days");
        assert_eq!(job.baseline.crossing(50.0), None, "it is there already");
        assert_eq!(job.baseline.crossing(1e6), None, "too far ahead to say");
    }
}

#[test]
fn a_flat_or_falling_series_gets_no_date() {
    for (per_day, pace) in [(0.0, DAY), (0.0, HOUR), (-0.5, DAY)] {
        let mut job = Job::new(Method::Adaptive, pace, 1);
        fill(&mut job, 40, per_day);
        assert_eq!(job.baseline.crossing(45.0), None);
    }
}

#[test]
fn a_cleared_disk_is_forecast_from_its_new_level() {
    let mut job = Job::daily(Method::Adaptive);
    fill(&mut job, 70, 0.5);
    fill(&mut job, 30, 0.5);
    let days = job.baseline.crossing(80.0).unwrap().seconds_since(job.now) / 86_400.0;
    assert!((days - 50.0).abs() < 5.0, "{days} days");
}

/// With `--nocapture` it prints the figures of docs/limits.md.
#[test]
fn the_date_is_closer_than_that_of_a_line_through_today_and_a_week_ago() {
    let (mut fitted, mut naive) = (Vec::new(), Vec::new());
    for seed in 0..201 {
        let mut job = Job::new(Method::Adaptive, DAY, seed);
        let values: Vec<f64> =
            (0..=50).map(|day| 40.0 + 0.5 * f64::from(day) + 4.0 * (job.random.f64() - 0.5)).collect();
        values.iter().for_each(|&value| _ = job.run(value));
        let days = job.baseline.crossing(80.0).unwrap().seconds_since(job.now) / 86_400.0 + 1.0;
        fitted.push((days - 30.0).abs());
        naive.push((7.0 * (80.0 - values[50]) / (values[50] - values[43]).max(1e-9) - 30.0).abs());
    }
    let [fitted, naive] = [fitted, naive].map(|mut errors| *errors.select_nth_unstable_by(100, f64::total_cmp).1);
    println!("median error, 30 days ahead: {fitted:.1} days; naive {naive:.1} days");
    assert!(fitted < 2.0 && fitted < naive / 4.0);
}
