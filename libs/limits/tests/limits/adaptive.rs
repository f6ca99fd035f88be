use events::OutlierKind::{self, Drift, High, Low, Shift, Stuck};
use jiff::civil::date;
use jiff::tz::TimeZone;
use limits::{Calendar, Method};

use crate::{DAY, HOUR, Job};

fn job(pace: i64) -> Job {
    Job::new(Method::Adaptive, pace, 1)
}

/// What was raised over so many runs, each near the value that `usual` gives for its time.
fn follow(job: &mut Job, runs: usize, usual: impl Fn(&Job) -> f64) -> Vec<OutlierKind> {
    (0..runs).filter_map(|_| job.run_near(usual(job))).collect()
}

fn occasion(job: &Job) -> String {
    job.limits().occasion.map(|occasion| occasion.to_string()).unwrap_or_default()
}

fn weekly(weekend: f64) -> impl Fn(&Job) -> f64 {
    move |job| if job.is_weekend() { weekend } else { 1000.0 }
}

#[test]
fn a_weekend_sized_load_is_an_outlier_on_a_weekday_only() {
    for weekend in [100.0, 0.0] {
        for first_day in 0..7 {
            let mut job = Job::new(Method::Adaptive, DAY, first_day as u64);
            job.now.0 += first_day * DAY;
            assert_eq!(follow(&mut job, 64 - first_day as usize, weekly(weekend)), []);
            assert_eq!(occasion(&job), "on a Tuesday");
            assert_eq!(job.run(weekend), Some(Low));
            assert_eq!(follow(&mut job, 3, weekly(weekend)), []);
            assert_eq!(occasion(&job), "on a Saturday");
            assert_eq!(job.run(1000.0), Some(High));
        }
    }
}

#[test]
fn a_job_with_empty_weekends_never_gets_used_to_empty_weekdays() {
    let mut job = job(DAY);
    follow(&mut job, 56, weekly(0.0));
    for _ in 0..200 {
        let weekend = job.is_weekend();
        assert_eq!(job.run(0.0) == Some(Low), !weekend);
    }
}

#[test]
fn days_are_those_of_the_time_zone() {
    let mut job = job(DAY);
    job.settings.calendar = Calendar::new(TimeZone::fixed(jiff::tz::offset(-8)), []);
    assert_eq!(follow(&mut job, 56, weekly(100.0)), []);
    assert_eq!(occasion(&job), "on a Sunday");
    assert!((job.limits().expected - 100.0).abs() < 5.0);
}

#[test]
fn month_end_is_learned_from_its_first_peak() {
    let usual = |job: &Job| if job.local().day() == job.local().days_in_month() { 5000.0 } else { 1000.0 };
    let mut job = job(DAY);
    assert_eq!(follow(&mut job, 363, usual), [High]);
    assert_eq!((job.local().date(), occasion(&job).as_str()), (date(2027, 2, 28), "at month end"));
    assert_eq!(job.baseline.judge(job.now, 1000.0, &job.settings).unwrap().kind, Some(Low));
    assert_eq!(follow(&mut job, 28, usual), []);
    assert_eq!(job.local().date(), date(2027, 3, 28));
    assert_eq!(job.run(5000.0), Some(High));
}

#[test]
fn the_last_working_day_counts_as_month_end() {
    let usual = |job: &Job| {
        let (left, friday) = (job.local().days_in_month() - job.local().day(), job.local().weekday() as i8 == 5);
        if !job.is_weekend() && (left == 0 || friday && left <= 2) { 4000.0 } else { 1000.0 }
    };
    assert_eq!(follow(&mut job(DAY), 800, usual), [High]);
}

#[test]
fn a_holiday_may_be_quiet_and_teaches_nothing() {
    let mut job = job(DAY);
    job.settings.calendar = Calendar::new(TimeZone::UTC, [date(2026, 4, 6), date(2026, 4, 3)]);
    job.runs_near(32, 1000.0);
    assert_eq!(occasion(&job), "on a holiday");
    assert_eq!([job.run(0.0), job.run(1000.0), job.run(1001.0), job.run(200.0)], [None; 4]);
    assert_eq!(job.run(200.0), Some(Low));
}

#[test]
fn the_hours_of_a_week_are_learned() {
    let office = |job: &Job| if !job.is_weekend() && (8..18).contains(&job.local().hour()) { 5000.0 } else { 500.0 };
    for pace in [HOUR, HOUR / 4] {
        let (mut job, week) = (job(pace), (7 * DAY / pace) as usize);
        follow(&mut job, 3 * week, office);
        assert_eq!(follow(&mut job, 3 * week + (8 * HOUR / pace) as usize, office), []);
        assert_eq!(occasion(&job), "on a Monday around 10:00");
        assert_eq!(job.run(500.0), Some(Low));
    }
}

#[test]
fn steady_growth_is_followed_quietly() {
    let mut job = job(DAY);
    let size = |run: i32| 1e6 * 1.005f64.powi(run);
    assert_eq!((0..500).filter_map(|run| job.run_near(size(run))).count(), 0);
    assert_eq!(job.run(0.8 * size(500)), Some(Low));
}

fn noisy_runs(job: &mut Job, levels: impl Iterator<Item = f64>) -> Vec<OutlierKind> {
    let values: Vec<f64> = levels.map(|level| level * (0.85 + 0.3 * job.random.f64())).collect();
    values.into_iter().filter_map(|value| job.run(value)).collect()
}

#[test]
fn a_creep_inside_the_limits_is_a_drift() {
    let mut job = job(DAY);
    assert_eq!(noisy_runs(&mut job, std::iter::repeat_n(600.0, 200)), []);
    assert_eq!(noisy_runs(&mut job, (0..40).map(|run| 600.0 + 10.0 * f64::from(run))), [Drift]);
}

#[test]
fn the_end_of_a_shift_is_no_second_incident() {
    let mut job = job(DAY);
    job.runs_near(60, 1000.0);
    assert_eq!(job.runs_near(15, 2000.0).last(), Some(&Shift));
    assert_eq!(job.runs_near(15, 1000.0), []);
    assert_eq!(job.run(2000.0), Some(High));
}

#[test]
fn a_value_that_stops_changing_is_stuck_once() {
    let mut job = job(DAY);
    job.runs_near(60, 100_000.0);
    assert_eq!((0..40).filter_map(|_| job.run(100_123.0)).collect::<Vec<_>>(), [Stuck]);
}

#[test]
fn bursts_that_keep_coming_are_allowed_up_to_their_usual_size() {
    let mut job = job(DAY);
    let load = |job: &mut Job| {
        let full = job.random.u8(..8) == 0;
        job.run_near(if full { 50_000.0 } else { 1000.0 })
    };
    let first = (0..100).filter_map(|_| load(&mut job)).count();
    assert!(first <= 4, "{first}");
    assert_eq!((0..300).filter_map(|_| load(&mut job)).count(), 0);
    assert_eq!([job.run(200_000.0), job.run(0.0)], [Some(High), Some(Low)]);
}

#[test]
fn a_job_that_is_often_empty_is_stuck_when_it_is_empty_for_too_long() {
    let mut job = job(HOUR);
    for run in 0..500 {
        job.run_near(if run % 5 < 3 { 0.0 } else { 1000.0 });
    }
    let raised: Vec<_> = (0..30).filter_map(|_| job.run(0.0)).collect();
    assert_eq!(raised, [Stuck]);
}

#[test]
fn state_is_small() {
    for (pace, most) in [(1, 400), (DAY, 400), (HOUR, 1400), (60_000, 1500)] {
        let mut job = job(pace);
        follow(&mut job, 3000, weekly(100.0));
        let bytes = postcard::to_stdvec(&job.baseline).unwrap().len();
        assert!(bytes <= most, "{bytes} bytes at a run every {pace} ms");
    }
}

#[test]
fn a_peak_on_one_holiday_is_allowed_on_the_next() {
    let mut job = job(DAY);
    job.settings.calendar = Calendar::new(TimeZone::UTC, [date(2026, 4, 6), date(2026, 8, 25)]);
    let usual = |job: &Job| if job.settings.calendar.is_holiday(job.local().date()) { 3000.0 } else { 1000.0 };
    assert_eq!(follow(&mut job, 200, usual), [High]);
}

#[test]
fn a_day_in_mid_month_is_learned_from_two_peaks() {
    assert_eq!(follow(&mut job(DAY), 400, |job| if job.local().day() == 15 { 3000.0 } else { 1000.0 }), [High, High]);
}

#[test]
fn a_spike_at_ten_past_each_hour_is_expected_then_and_only_then() {
    let usual = |job: &Job| if job.local().minute() == 10 { 3000.0 } else { 1000.0 };
    let mut job = job(HOUR / 12);
    follow(&mut job, 4 * 12, usual);
    assert_eq!(follow(&mut job, 72 * 12, usual), []);
    assert_eq!(job.run(3000.0), Some(High));
}
