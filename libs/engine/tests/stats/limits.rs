//! Control limits, as the machine applies them.

use events::OutlierKind::{self, *};
use events::Phase::*;
use events::Status;

use crate::bench::*;

const METHODS: [&str; 2] = [THREE_SIGMA, ""];

/// The day and kind of each outlier, for one value a day.
fn flagged(config: &str, metric: &str, values: impl IntoIterator<Item = f64>) -> Vec<(i64, OutlierKind)> {
    let mut bench = Bench::new(config);
    bench.send(
        (0..)
            .zip(values)
            .map(|(day, value)| Status { metrics: Default::default(), ..load(day, 0.0) }.metric(metric, value)),
    );
    for measure in bench.runs().iter().map(|run| run.metrics.get(metric).unwrap()) {
        assert!(
            [measure.lower, measure.expected, measure.upper]
                .iter()
                .flatten()
                .all(|limit| limit.is_finite() && *limit >= 0.0)
        );
    }
    bench.outliers(metric).iter().map(|outlier| ((outlier.time.0 - at(0, 0, 0).0) / DAY, outlier.kind)).collect()
}

fn thirty_near(level: f64) -> impl Iterator<Item = f64> {
    (0..30).map(move |day| near(level, day))
}

#[test]
fn three_sigma_equals_the_textbook_sum() {
    let mut random = fastrand::Rng::with_seed(7);
    let values: Vec<f64> =
        (0..300).map(|day| if day % 41 == 40 { 9000.5 } else { 4000.0 + 900.0 * random.f64() }).collect();
    let config = format!("{THREE_SIGMA}window = 25");
    let runs = Bench::new(&config).send((0..).zip(&values).map(|(day, rows)| load(day, *rows))).runs();
    let mut accepted: Vec<f64> = Vec::new();
    for (run, value) in runs.iter().zip(values) {
        let measure = run.metrics.get("rows").unwrap();
        let window = &accepted[accepted.len().saturating_sub(25)..];
        let mean = window.iter().sum::<f64>() / window.len() as f64;
        let width = 3.0 * (window.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (window.len() as f64 - 1.0)).sqrt();
        assert_eq!(measure.expected.is_some(), window.len() >= 10);
        for (actual, wanted) in [(measure.lower, mean - width), (measure.expected, mean), (measure.upper, mean + width)]
        {
            assert!(actual.is_none_or(|actual| (actual - wanted).abs() < 1e-6), "{actual:?} for {wanted}");
        }
        let is_outlier = window.len() >= 10 && (value - mean).abs() > width;
        assert_eq!(measure.outlier.is_some(), is_outlier);
        accepted.extend((!is_outlier).then_some(value));
    }
    assert_eq!(accepted.len(), 293);
}

#[test]
fn a_value_is_judged_before_it_is_learned() {
    for method in METHODS {
        assert_eq!(flagged(method, "rows", [990.0, 1010.0].repeat(5).into_iter().chain([0.0])), [(10, Low)]);
    }
}

#[test]
fn a_constant_series_has_room_for_a_small_change() {
    for method in METHODS {
        assert_eq!(flagged(method, "rows", [1e6; 30].into_iter().chain([1e6 + 1.0, 0.0])), [(31, Low)]);
        assert_eq!(flagged(method, "rows_rejected", [0.0; 30].into_iter().chain([1.0, 5000.0])), [(31, High)]);
    }
}

#[test]
fn one_outlier_does_not_hide_the_next() {
    for method in METHODS {
        assert_eq!(flagged(method, "rows", thirty_near(1000.0).chain([10_000.0, 5000.0])), [(30, High), (31, High)]);
    }
}

#[test]
fn a_lasting_change_is_one_shift_and_then_normal() {
    for method in METHODS {
        let found = flagged(method, "rows", thirty_near(1000.0).chain(thirty_near(2000.0)));
        let ((_, last), before) = found.split_last().unwrap();
        assert!(*last == Shift && before.len() < 8 && before.iter().all(|(_, kind)| *kind == High), "{found:?}");
    }
}

#[test]
fn empty_loads_never_become_normal_by_themselves() {
    for method in METHODS {
        let found = flagged(method, "rows", thirty_near(1000.0).chain([0.0; 60]));
        assert_eq!(found, (30..90).map(|day| (day, Low)).collect::<Vec<_>>());
    }
}

#[test]
fn a_failure_and_a_short_rerun_leave_the_baseline_alone() {
    for method in METHODS {
        let mut bench = Bench::new(method);
        bench.send((0..30).map(|day| load(day, near(1000.0, day))));
        let failure = event(Failed, at(30, 4, 0).plus_seconds(5.0)).since(at(30, 4, 0)).id("day30").metric("rows", 0.0);
        let third = Status { time: at(30, 6, 20), ..load(30, 1000.0) }.since(at(30, 6, 0));
        let run = bench.send([failure, load(30, 10.0), third]).last_run();
        assert!(
            run.metrics.iter().all(|(_, measure)| measure.expected.is_some() && measure.outlier.is_none()),
            "{run:?}"
        );
        assert_eq!((bench.outliers("rows").len(), bench.outliers("duration_s").len()), (1, 0));
        assert!(bench.outliers("rows")[0].message.starts_with("load wrote 10 rows; 9"), "{:?}", bench.outliers("rows"));
    }
}

#[test]
fn a_run_that_is_too_quick_is_a_low_outlier() {
    for method in METHODS {
        let minutes = (0..30).map(|day| 48 + day * 3 % 5).chain([15]);
        let mut bench = Bench::new(method);
        bench.send((0..).zip(minutes).map(|(day, minutes)| Status { time: at(day, 5, minutes), ..load(day, 1.0) }));
        assert_eq!(
            bench.outliers("duration_s").iter().map(|outlier| (outlier.kind, outlier.value)).collect::<Vec<_>>(),
            [(Low, 900.0)]
        );
    }
}

#[test]
fn adaptive_knows_weekends() {
    let usual = |day| near(if day % 7 < 5 { 1000.0 } else { 100.0 }, day);
    let values = (0..65).map(|day| if [61, 64].contains(&day) { 100.0 } else { usual(day) });
    assert_eq!(flagged("", "rows", values).into_iter().filter(|(day, _)| *day >= 56).collect::<Vec<_>>(), [(64, Low)]);
}

#[test]
fn adaptive_knows_month_ends() {
    let date = |day| events::Day((at(day, 0, 0).0 / DAY) as i32).date();
    let day_of = |text: &str| (0..900).find(|day| date(*day).to_string() == text).unwrap();
    let (february, march) = (day_of("2029-02-28"), day_of("2029-03-28"));
    let values = (0..=march)
        .map(|day| near(if date(day) == date(day).last_of_month() || day == march { 5000.0 } else { 1000.0 }, day));
    assert_eq!(
        flagged("", "rows", values).into_iter().filter(|(day, _)| *day >= february).collect::<Vec<_>>(),
        [(march, High)]
    );
}

#[test]
fn each_group_has_a_baseline_of_its_own() {
    let mut bench = Bench::new(&format!("{THREE_SIGMA}group_by = ['customer']"));
    let of = |customer: &str, day, rows| load(day, rows).id(&format!("{customer}{day}")).label("customer", customer);
    bench.send((0..12).flat_map(|day| [of("big", day, near(1e6, day)), of("small", day, near(100.0, day))]));
    bench.send([of("big", 12, 100.0), of("small", 12, 100.0)]);
    assert_eq!(
        bench.outliers("rows").iter().map(|outlier| outlier.run_id.as_deref()).collect::<Vec<_>>(),
        [Some("big12")]
    );
}

#[test]
fn a_backfill_is_judged_and_not_learned() {
    let mut bench = Bench::new(THREE_SIGMA);
    bench.send((0..12).map(|day| load(day, near(1000.0, day)).dated(day)));
    bench.send(
        (1..=30).map(|back| load(12, if back == 1 { 5.0 } else { 1001.0 }).id(&format!("back{back}")).dated(-back)),
    );
    assert_eq!((bench.outliers("rows").len(), bench.samples()), (1, 12));
}

#[test]
fn a_business_date_years_ahead_does_not_stop_the_learning() {
    let mut bench = Bench::new(THREE_SIGMA);
    bench.send((0..12).map(|day| load(day, near(1000.0, day)).dated(if day == 3 { 3650 } else { day })));
    assert_eq!(bench.samples(), 12);
}

#[test]
fn a_usual_metric_that_is_absent_is_named() {
    let mut bench = Bench::new("");
    bench.send((0..5).map(|day| if day == 1 { load(day, 5.0).metric("once", 1.0) } else { load(day, 5.0) }));
    let run = bench.send([Status { metrics: Default::default(), ..load(5, 0.0) }]).last_run();
    assert_eq!(
        (&run.missing_metrics[..], &*run.message),
        (&["rows".into()][..], "load completed in 20 min; it usually reports rows, and did not")
    );
    assert!(
        bench.send([event(Running, at(5, 5, 10)).id("day5").metric("rows", 5.0)]).last_run().missing_metrics.is_empty()
    );
}

#[test]
fn a_growing_metric_gets_the_date_on_which_it_will_cross_its_limit() {
    let run =
        Bench::new("").send((0..40).map(|day| load(day, 1.0).metric("disk_pct", 40.25 + 0.5 * day as f64))).last_run();
    let crossing = run.metrics.get("disk_pct").unwrap().crosses_limit_on.unwrap();
    assert!((i64::from(crossing.0) - at(100, 0, 0).0 / DAY).abs() <= 2, "{crossing}");
    assert!(run.message.contains(&format!("disk_pct is on course to pass its limit on {crossing}")));
}
