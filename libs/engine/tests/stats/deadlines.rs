//! Runs that do not come: `due`, predicted misses, and jobs that stop.

use engine::stats::Stats;
use events::Level::{self, *};
use events::Phase::*;
use events::{Status, Time};
use machine::{Machine, Replay};

use crate::bench::*;

const DUE_AT_TEN: &str = "[[job]]\nmatch = 'load'\ndue = '0 10 * * *'\n";

fn said(bench: &Bench) -> Vec<(Level, Time)> {
    bench.sla("deadline").iter().map(|sla| (sla.status, sla.deadline.unwrap())).collect()
}

#[test]
fn a_job_that_was_never_seen_misses_its_deadline_once_across_restarts() {
    let mut bench = Bench::new(DUE_AT_TEN);
    assert_eq!(said(bench.until(at(0, 9, 59)).restart().until(at(0, 10, 0))), []);
    assert_eq!(said(bench.settle().restart().until(at(1, 9, 0))), [(Alert, at(0, 10, 0))]);
    let alert = bench.sla("deadline")[0];
    assert_eq!(
        alert.message,
        "load was due by 10:00 UTC on 4 Jan and has not completed; it has never been seen to complete"
    );
    assert!(alert.pages && bench.health().deadline_missed);
}

#[test]
fn only_the_shard_that_owns_a_job_awaits_it() {
    let mut replay = Replay::new(Stats::new(config(DUE_AT_TEN).unwrap(), |_| false), at(0, 0, 0));
    replay.advance(at(3, 0, 0));
    assert!(replay.outputs.is_empty() && replay.commit().is_empty());
}

#[test]
fn a_deadline_that_passes_while_stats_is_down_is_judged_by_the_backlog() {
    let mut bench = Bench::new(DUE_AT_TEN);
    assert_eq!(said(bench.restart_at(at(0, 11, 0)).send([load(0, 1.0)]).until(at(0, 11, 0))), []);
    assert_eq!(said(bench.restart_at(at(1, 11, 0)).until(at(1, 11, 0))), [(Alert, at(1, 10, 0))]);
}

#[test]
fn deadlines_are_judged_by_event_times_while_timers_are_held() {
    let mut bench = Bench::new(DUE_AT_TEN);
    for (day, hour) in [(0, 5), (1, 5), (2, 11), (3, 5)] {
        let Replay { machine, outputs, .. } = &mut bench.replay;
        machine.apply(event(Completed, at(day, hour, 0)).dated(day).into(), at(day, hour, 0), outputs);
    }
    assert_eq!(said(bench.until(at(4, 9, 0))), [(Alert, at(2, 10, 0)), (OK, at(2, 10, 0))]);
}

#[test]
fn a_failure_misses_the_deadline_only_if_no_retry_completes() {
    let mut bench = Bench::new(DUE_AT_TEN);
    bench.send([event(Failed, at(0, 7, 0)), event(Completed, at(0, 10, 0)), event(Failed, at(1, 7, 0))]);
    bench.send([event(Completed, at(1, 9, 0)).task("only a task"), event(Completed, at(1, 10, 30))]);
    assert_eq!(said(&bench), [(Alert, at(1, 10, 0)), (OK, at(1, 10, 0))]);
    assert_eq!(bench.sla("deadline")[1].message, "load completed 30 min after its deadline of 10:00 UTC on 5 Jan");
    assert!(!bench.health().deadline_missed);
}

#[test]
fn an_end_that_was_in_time_but_arrives_late_does_not_stand_for_tomorrow() {
    let mut bench = Bench::new(DUE_AT_TEN);
    bench.until(at(0, 11, 0)).deliver([load(0, 1.0)]).until(at(1, 11, 0));
    assert_eq!(said(&bench), [(Alert, at(0, 10, 0)), (OK, at(0, 10, 0)), (Alert, at(1, 10, 0))]);
}

#[test]
fn there_is_one_deadline_on_the_days_that_the_clocks_change() {
    let config = "[[job]]\nmatch = 'load'\ndue = '30 1 * * *'\ntime_zone = 'Europe/London'";
    for (day, due) in [("2027-03-28", "01:00"), ("2027-10-31", "00:30")] {
        let time = |clock: &str| format!("{day}T{clock}:00Z").parse::<Time>().unwrap();
        assert_eq!(said(Bench::starting(config, time("00:00")).until(time("23:00"))), [(Alert, time(due))]);
    }
}

#[test]
fn backfills_do_not_meet_todays_deadline() {
    for (days_known, lag) in [(0, 0), (5, 0), (5, 1), (5, 4)] {
        let mut bench = Bench::starting(DUE_AT_TEN, at(5 - days_known, 0, 0));
        bench.send((5 - days_known..5).map(|day| load(day, 1.0).dated(day - lag))).until(at(5, 0, 0)).forget_outputs();
        let newest = if days_known == 0 { 2 } else { 4 - lag };
        bench
            .send((0..30).rev().map(|back| load(5, 1.0).id(&format!("old{back}")).dated(newest - back)))
            .until(at(5, 11, 0));
        assert_eq!(said(&bench), [(Alert, at(5, 10, 0))], "{days_known} {lag}");
        bench.send([event(Completed, at(5, 12, 0)).dated(5 - lag)]);
        assert_eq!(said(&bench).last(), Some(&(OK, at(5, 10, 0))));
    }
}

#[test]
fn jobs_with_business_dates_meet_their_deadlines_quietly() {
    let mut hourly = Bench::new("[[job]]\nmatch = 'load'\ndue = '0 * * * *'");
    hourly.send((0..72).map(|hour| event(Completed, at(0, hour, 30)).dated(hour / 24)));
    let mut a_day_behind = Bench::new(DUE_AT_TEN);
    a_day_behind.send((0..9).map(|day| load(day, 1.0).dated(day - 1)));
    let mut weekly = Bench::new("[[job]]\nmatch = 'load'\ndue = '0 10 * * MON'");
    weekly.send([(0, -1), (7, 0), (14, 1), (21, 2)].map(|(day, date)| load(day, 1.0).dated(date))).until(at(22, 0, 0));
    let mut the_evening_before = Bench::starting(DUE_AT_TEN, at(0, 12, 0));
    the_evening_before.send((0..9).map(|day| event(Completed, at(day, 23, 0)).dated(day - 1)));
    let mut monthly = Bench::new("[[job]]\nmatch = 'load'\ndue = '0 10 5 * *'");
    monthly.send([(0, -34), (31, -3), (59, 28)].map(|(day, date)| load(day, 1.0).dated(date))).until(at(70, 0, 0));
    assert_eq!([hourly, a_day_behind, weekly, the_evening_before, monthly].map(|bench| said(&bench).len()), [0; 5]);
}

#[test]
fn a_run_that_is_expected_to_finish_late_is_warned_of_at_its_start() {
    let mut bench = Bench::new(DUE_AT_TEN);
    bench
        .send((0..12).map(|day| load(day, 1.0)))
        .send([event(Started, at(12, 9, 39)), event(Completed, at(12, 9, 59))]);
    let run = bench.send([event(Started, at(13, 9, 45))]).last_run();
    assert_eq!((run.expected_end, run.deadline), (Some(at(13, 10, 5)), Some(at(13, 10, 0))));
    assert_eq!(bench.sla("deadline")[0].time, at(13, 9, 45));
    assert!(bench.health().deadline_at_risk);
    bench.send([event(Running, at(13, 9, 50)), event(Completed, at(13, 9, 58))]);
    assert_eq!(said(&bench), [(Warning, at(13, 10, 0)), (OK, at(13, 10, 0))]);
}

#[test]
fn a_pattern_gives_a_deadline_to_jobs_once_seen_and_its_removal_ends_the_alert() {
    let mut bench = Bench::new("");
    bench.send([load(0, 1.0)]).reconfigure("[[job]]\nmatch = 'lo*'\ndue = '0 10 * * *'").until(at(1, 11, 0));
    assert_eq!(said(bench.reconfigure("").until(at(5, 0, 0))), [(Alert, at(1, 10, 0)), (OK, at(1, 10, 0))]);
}

fn at_each(times: impl IntoIterator<Item = Time>) -> impl Iterator<Item = Status> {
    times.into_iter().map(|time| event(Completed, time))
}

#[test]
fn a_regular_job_that_stops_is_overdue_once() {
    for (gap, count, within) in [
        (5 * MINUTE, 3000, 20 * MINUTE),
        (HOUR, 30, 2 * HOUR),
        (DAY, 16, 40 * HOUR),
        (7 * DAY, 12, 8 * DAY),
        (30 * DAY, 12, 35 * DAY),
    ] {
        let times: Vec<Time> =
            (0..count).map(|run| Time(at(0, 2, 0).0 + run * gap + run % 3 * (gap / 50).min(HOUR))).collect();
        let (mut bench, last) = (Bench::new(""), times[times.len() - 1]);
        assert_eq!(said(bench.send(at_each(times)).restart().until(Time(last.0 + gap + gap / 20))), [], "{gap}");
        assert!(bench.until(Time(last.0 + within)).health().overdue, "{gap}");
        bench.send(at_each([Time(last.0 + 9 * gap)]));
        assert_eq!(
            bench.sla("deadline").iter().map(|sla| (sla.status, sla.pages)).collect::<Vec<_>>(),
            [(Warning, false), (OK, false)]
        );
    }
}

#[test]
fn days_and_nights_off_are_not_a_stop() {
    let weekdays = [0, 1, 2, 3, 4];
    let office_hours: Vec<i64> = (8..18).collect();
    let all_hours: Vec<i64> = (0..24).collect();
    let shapes: [(&[i64], &[i64]); 6] = [
        (&weekdays, &[2]),
        (&weekdays, &[23]),
        (&[1, 2, 3, 4, 5], &[2]),
        (&[0, 2, 4], &[6]),
        (&weekdays, &office_hours),
        (&weekdays, &all_hours),
    ];
    for (days, hours) in shapes {
        for first in 0..7 {
            let working = (first..70).filter(|day| days.contains(&(day % 7)));
            let times = working.flat_map(|day| hours.iter().map(move |hour| at(day, *hour, (day + hour) % 4)));
            let mut bench = Bench::new("");
            assert_eq!(said(bench.send(at_each(times))), [], "{days:?} {hours:?} from {first}");
            assert!(bench.until(at(73, 0, 0)).health().overdue, "{days:?} {hours:?} from {first}");
        }
    }
}

#[test]
fn a_holiday_is_not_a_stop() {
    let mut bench = Bench::new("[[job]]\nmatch = '*'\nholidays = [2027-02-03, '2027-02-04']");
    assert_eq!(said(bench.send((0..40).filter(|day| ![30, 31].contains(day)).map(|day| load(day, 1.0)))), []);
}

#[test]
fn irregular_jobs_stay_quiet() {
    let mut random = fastrand::Rng::with_seed(3);
    for mean_gap in [HOUR, 6 * HOUR, DAY, 4 * DAY].repeat(10) {
        let mut time = at(0, 0, 0);
        let times = (0..200).map(|_| {
            time.0 += (-random.f64().ln() * mean_gap as f64) as i64;
            time
        });
        assert_eq!(said(Bench::new("").send(at_each(times)).until(Time(time.0 + 30 * DAY))), []);
    }
}
