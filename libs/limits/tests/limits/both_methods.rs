//! What must hold whichever method is configured, and however far apart the runs are.

use events::OutlierKind::{High, Low, Shift};
use limits::{Method, Sample};

use crate::{DAY, HOUR, Job};

fn jobs() -> impl Iterator<Item = Job> {
    let paces = [0, 3, 2000, 300_000, HOUR, 6 * HOUR, 12 * HOUR, DAY, 7 * DAY];
    let job =
        move |method| paces.into_iter().flat_map(move |pace| (0..20).map(move |seed| Job::new(method, pace, seed)));
    [Method::Adaptive, Method::ThreeSigma].into_iter().flat_map(job)
}

fn jobs_near_1000() -> impl Iterator<Item = Job> {
    jobs().map(|mut job| {
        job.runs_near(30, 1000.0);
        job
    })
}

#[test]
fn the_eleventh_value_is_the_first_to_be_judged() {
    for mut job in jobs() {
        for run in 0..10 {
            assert_eq!(job.observe(Sample::new(job.now, if run % 2 == 0 { 990.0 } else { 1010.0 })), None);
        }
        assert_eq!(job.limits().samples, 10);
        assert_eq!(job.run(0.0), Some(Low));
    }
}

#[test]
fn min_runs_sets_when_judging_starts() {
    for min_runs in [2, 3, 25] {
        for mut job in jobs() {
            job.settings.min_runs = min_runs;
            (0..min_runs).for_each(|_| assert_eq!(job.observe(Sample::new(job.now, 1000.0)), None));
            assert_eq!(job.run(5000.0), Some(High));
        }
    }
}

#[test]
fn a_constant_series_allows_a_small_change() {
    for mut job in jobs() {
        (0..30).for_each(|_| assert_eq!(job.run(1e6), None));
        assert_eq!([job.run(1_000_001.0), job.run(0.0)], [None, Some(Low)]);
    }
}

#[test]
fn one_reject_after_none_is_no_outlier() {
    for mut job in jobs() {
        (0..30).for_each(|_| assert_eq!(job.run(0.0), None));
        assert_eq!(job.limits().lower, 0.0);
        assert_eq!([job.run(1.0), job.run(5000.0)], [None, Some(High)]);
    }
}

#[test]
fn an_outlier_does_not_hide_the_next() {
    for mut job in jobs_near_1000() {
        assert_eq!([job.run(10_000.0), job.run(5000.0), job.run(1000.0)], [Some(High), Some(High), None]);
    }
}

#[test]
fn a_short_load_does_not_make_the_usual_one_odd() {
    for mut job in jobs_near_1000() {
        assert_eq!([job.run(10.0), job.run(1000.0)], [Some(Low), None]);
    }
}

#[test]
fn a_job_that_ends_much_too_soon_is_low() {
    for mut job in jobs() {
        for _ in 0..30 {
            let seconds = 3000.0 + 240.0 * (job.random.f64() - 0.5);
            job.run(seconds);
        }
        assert_eq!(job.run(900.0), Some(Low));
    }
}

#[test]
fn a_lasting_change_is_one_shift_and_then_the_new_normal() {
    for (level, side) in [(2000.0, High), (500.0, Low), (1e9, High), (100.0, Low)] {
        for mut job in jobs_near_1000() {
            let pace = job.pace;
            assert_eq!(job.runs_near(30, level), [side, side, side, side, Shift], "to {level}, every {pace} ms");
            assert_eq!(job.run(level * 4.0), Some(High), "to {level}, every {pace} ms");
        }
    }
}

#[test]
fn empty_loads_stay_outliers_until_they_are_accepted() {
    for mut job in jobs_near_1000() {
        (0..200).for_each(|_| assert_eq!(job.run(0.0), Some(Low)));
        job.baseline.accept(job.now, 0.0, &job.settings);
        (0..30).for_each(|_| assert_eq!(job.run(0.0), None));
        assert_eq!(job.run(1000.0), Some(High));
    }
}

#[test]
fn rejects_that_have_ceased_become_normal() {
    for mut job in jobs_near_1000() {
        let none = |_| job.observe(Sample { zero_is_empty: false, ..Sample::new(job.now, 0.0) })?.kind;
        assert_eq!((0..30).filter_map(none).collect::<Vec<_>>(), [Low, Low, Low, Low, Shift]);
    }
}

#[test]
fn an_accepted_value_is_the_new_normal_at_once() {
    for mut job in jobs_near_1000() {
        let at = job.now;
        assert_eq!(job.run(3000.0), Some(High));
        job.baseline.accept(at, 3000.0, &job.settings);
        assert_eq!(job.runs_near(10, 3000.0), [], "every {} ms", job.pace);
        assert_eq!(job.run(1000.0), Some(Low));
    }
}

#[test]
fn judging_teaches_nothing() {
    for job in jobs_near_1000() {
        let before = job.limits();
        assert_eq!(job.baseline.judge(job.now, 2000.0, &job.settings).unwrap().kind, Some(High));
        assert_eq!(job.limits(), before);
    }
}

#[test]
fn a_hundred_parallel_copies_count_as_one_run() {
    for method in [Method::Adaptive, Method::ThreeSigma] {
        let mut job = Job::daily(method);
        // The copies end in order of size, so the first would be a poor one to learn from.
        let run = |job: &mut Job, id: u64, times: f64| {
            let copy = |copy| Sample { copy_of: Some(id), ..Sample::new(job.now, times * f64::from(900 + 2 * copy)) };
            let copies: Vec<Sample> = (0..100).map(copy).collect();
            job.now.0 += DAY;
            copies.into_iter().filter_map(|copy| job.baseline.observe(copy, &job.settings)?.kind).collect::<Vec<_>>()
        };
        (0..30).for_each(|id| assert_eq!(run(&mut job, id, 1.0), []));
        assert_eq!(job.limits().samples, 30);
        assert_eq!(run(&mut job, 30, 3.0), [High; 100]);
        assert_eq!(run(&mut job, 31, 1.0), []);
    }
}

#[test]
fn a_change_of_method_starts_the_learning_afresh() {
    for (before, after) in [(Method::Adaptive, Method::ThreeSigma), (Method::ThreeSigma, Method::Adaptive)] {
        let mut job = Job::daily(before);
        job.runs_near(30, 1000.0);
        job.settings.method = after;
        assert_eq!(job.baseline.limits(job.now, &job.settings), None);
        assert_eq!(job.runs_near(10, 50.0), []);
        assert_eq!(job.run(1000.0), Some(High));
    }
}

#[test]
fn negative_series_get_limits_below_zero() {
    for mut job in jobs() {
        job.runs_near(30, -1000.0);
        assert_eq!([job.run(-1000.0), job.run(-2000.0), job.run(1000.0)], [None, Some(Low), Some(High)]);
    }
}

#[test]
fn limits_are_as_tight_for_the_largest_and_smallest_numbers() {
    for size in [1e-300, 1e-9, 1e18, 1e300, -1e300] {
        for method in [Method::Adaptive, Method::ThreeSigma] {
            let mut job = Job::daily(method);
            for _ in 0..40 {
                let value = job.near(1000.0) / 1000.0 * size;
                job.run(value);
            }
            let limits = job.limits();
            assert!([limits.lower, limits.upper].iter().all(|limit| (limit / size - 1.0).abs() < 0.15), "{limits:?}");
        }
    }
}
