//! SLA status, at a run's end and while it is going.

use events::Level::{self, *};
use events::Phase::*;
use events::{Status, Time};

use crate::bench::*;

/// Ten runs of an hour on average, `spread` minutes either way.
fn hourly_job(config: &str, spread: i64) -> Bench {
    let mut bench = Bench::new(config);
    let minutes = |day| if day % 2 == 0 { spread } else { -spread };
    bench.send((0..10).map(|day| event(Completed, at(day, 2, minutes(day))).since(at(day, 1, 0))));
    bench.forget_outputs();
    bench
}

fn start(run_id: &str, minute: i64) -> Status {
    event(Started, at(10, 1, minute)).id(run_id)
}

fn just_after(time: Time) -> Time {
    Time(time.0 + 1)
}

fn levels(bench: &Bench) -> Vec<(Level, bool)> {
    bench.sla("duration_s").iter().map(|sla| (sla.status, sla.pages)).collect()
}

#[test]
fn a_one_hour_job_that_takes_two_spends_three_quarters_of_an_hour_in_alert() {
    for config in [THREE_SIGMA, ""] {
        let mut bench = hourly_job(config, 0);
        let records = bench.send([event(Completed, at(10, 3, 0)).since(at(10, 1, 0))]).sla("duration_s");
        let [sla] = records[..] else { panic!("{records:?}") };
        assert_eq!((sla.status, sla.unusual, sla.pages), (Alert, true, true));
        for (actual, hours) in
            [(sla.warning_limit.unwrap(), 1.1), (sla.alert_limit.unwrap(), 1.25), (sla.seconds_in_status, 0.75)]
        {
            assert!((actual - hours * 3600.0).abs() < 1e-6, "{actual}");
        }
        assert_eq!(sla.message, "load took 2 h, past its alert limit of 1 h 15 min, which is unusual for it");
    }
}

#[test]
fn a_hung_run_is_judged_by_its_own_clock() {
    let mut bench = hourly_job(THREE_SIGMA, 1);
    assert_eq!(bench.send([start("r1", 0)]).last_run().expected_end, Some(at(10, 2, 0)));
    bench.send([start("r2", 5), event(Completed, at(10, 2, 3)).id("r2")]).restart().until(at(10, 2, 59));
    assert_eq!((bench.health().sla_pages, bench.health().overruns[0].since), (true, just_after(at(10, 2, 15))));
    let records = bench.send([event(Completed, at(10, 3, 0)).id("r1")]).sla("duration_s");
    assert!(records.iter().all(|sla| sla.run_id.as_deref() == Some("r1")));
    assert_eq!(
        records
            .iter()
            .map(|sla| (sla.status, sla.time, sla.running, sla.seconds_in_status.round()))
            .collect::<Vec<_>>(),
        [
            (Warning, just_after(at(10, 2, 6)), true, 0.0),
            (Alert, just_after(at(10, 2, 15)), true, 0.0),
            (Alert, at(10, 3, 0), false, 2700.0)
        ]
    );
    assert!(bench.health().overruns.is_empty());
}

#[test]
fn a_learned_alert_pages_only_once_it_is_unusual() {
    let mut bench = hourly_job(THREE_SIGMA, 10);
    bench.send([start("r", 0)]).until(at(10, 2, 31));
    assert_eq!((levels(&bench), bench.health().sla_pages), (vec![(Warning, false), (Alert, false)], false));
    bench.until(at(10, 2, 32));
    assert_eq!((&levels(&bench)[2..], bench.health().sla_pages), (&[(Alert, true)][..], true));
}

#[test]
fn a_job_of_milliseconds_pages_only_when_it_really_hangs() {
    let took = |day, seconds| event(Completed, at(day, 1, 0).plus_seconds(seconds)).since(at(day, 1, 0));
    let mut bench = Bench::new(THREE_SIGMA);
    assert_eq!(levels(bench.send((0..10).map(|day| took(day, 0.012))).send([took(10, 3.0)])), [(Alert, false)]);
    assert!(!bench.send([event(Started, at(11, 1, 0))]).until(at(11, 1, 0).plus_seconds(10.0)).health().sla_pages);
    assert!(bench.settle().health().sla_pages);
}

#[test]
fn a_plain_limit_pages_from_the_first_run_and_a_return_to_ok_is_said_once() {
    let mut bench = Bench::new("[[job]]\nmatch = 'load'\nsla.duration_s = { warning = 600, alert = '15m' }");
    let took = |day, minutes| event(Completed, at(day, 5, minutes)).since(at(day, 5, 0));
    assert!(bench.send([took(0, 10), took(1, 15), took(2, 16)]).health().sla_pages);
    bench.send([took(3, 9), took(4, 9)]);
    assert_eq!((levels(&bench), bench.health().sla_pages), (vec![(Warning, false), (Alert, true), (OK, false)], false));
}

#[test]
fn percentages_have_limits_of_80_and_90() {
    let mut bench = Bench::new("");
    bench.send((0..).zip([80.0, 90.0, 90.5]).map(|(day, percent)| load(day, 1.0).metric("disk_pct", percent)));
    assert_eq!(
        bench.sla("disk_pct").iter().map(|sla| (sla.status, sla.pages)).collect::<Vec<_>>(),
        [(Warning, false), (Alert, true)]
    );
}

#[test]
fn a_failure_stops_the_clock() {
    let mut bench = hourly_job("", 1);
    assert_eq!(
        levels(bench.send([start("quick", 0), event(Failed, at(10, 1, 5)).id("quick")]).until(at(10, 9, 0))),
        []
    );
    let mut bench = hourly_job(THREE_SIGMA, 1);
    bench.send([start("slow", 0), event(Failed, at(10, 2, 10)).id("slow")]).until(at(10, 9, 0));
    assert_eq!(levels(&bench), [(Warning, false), (Warning, false)]);
    assert_eq!(bench.sla("duration_s")[1].seconds_in_status, 240.0);
}

#[test]
fn the_monitors_own_downtime_makes_nothing_late() {
    let mut bench = hourly_job("", 1);
    bench.send([start("r", 0)]).restart_at(at(10, 3, 0)).send([event(Completed, at(10, 2, 0)).id("r")]);
    assert_eq!(levels(bench.until(at(10, 4, 0))), []);
}

#[test]
fn a_start_that_arrives_late_is_held_in_case_its_end_follows() {
    let mut bench = hourly_job(THREE_SIGMA, 1);
    bench.until(at(10, 4, 0)).deliver([start("r", 0), start("hung", 1)]).until(at(10, 4, 0).plus_seconds(4.0));
    assert_eq!(levels(bench.deliver([event(Completed, at(10, 2, 0)).id("r")])), []);
    assert_eq!(levels(bench.settle()), [(Alert, true)]);
    assert_eq!(bench.sla("duration_s")[0].run_id.as_deref(), Some("hung"));
}

#[test]
fn an_end_that_was_on_time_takes_back_the_alert() {
    let mut bench = hourly_job(THREE_SIGMA, 1);
    bench.send([start("r", 0)]).until(at(10, 4, 0)).deliver([event(Completed, at(10, 2, 0)).id("r")]);
    assert_eq!((levels(&bench).last(), bench.health().sla), (Some(&(OK, false)), None));
}

#[test]
fn an_event_dated_next_year_upsets_nothing() {
    for status in [Started, Completed] {
        let mut bench = hourly_job(THREE_SIGMA, 1);
        bench.send([event(Started, at(10, 1, 0)), start("other", 0).with(|event| event.name = "other".into())]);
        bench.deliver([event(status, at(400, 0, 0))]).send([event(Completed, at(10, 2, 0))]);
        assert_eq!((levels(&bench), value(&bench.last_run(), "duration_s")), (vec![], Some(3600.0)));
        assert_eq!(bench.send([event(Started, at(11, 1, 0))]).last_run().status, Started);
        assert_eq!(bench.runs().iter().find(|run| run.name == "other").unwrap().status, Started);
    }
}
