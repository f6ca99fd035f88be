//! What ops are paged on.

use events::Phase::*;
use events::{Action, Outcome, Status};

use crate::bench::*;

fn check(day: i64, outcome: Outcome) -> Status {
    Status { outcome: Some(outcome), ..event(Completed, at(day, 6, 0)) }
}

#[test]
fn a_job_level_failure_stands_until_a_retry_is_under_way() {
    let mut bench = Bench::new("");
    assert!(!bench.send([event(Failed, at(0, 4, 0)).id("r").task("a")]).health().failed);
    assert!(bench.send([event(Failed, at(0, 5, 0)).id("r")]).restart().until(at(2, 0, 0)).health().failed);
    assert!(bench.deliver([event(Completed, at(0, 3, 0)).id("earlier")]).health().failed);
    assert!(!bench.send([event(Started, at(2, 5, 0)).id("r")]).health().failed);
    assert!(bench.send([event(Aborted, at(2, 6, 0)).id("r")]).health().failed);
    assert!(!bench.deliver([command(Action::Accept)]).health().failed);
}

#[test]
fn a_promised_retry_holds_the_page_back_but_not_for_ever() {
    let failure = |minute| event(Failed, at(0, 5, minute)).id("r");
    let mut bench = Bench::new("");
    assert!(!bench.send([failure(0).label("will_retry", "True")]).until(at(0, 10, 0)).health().failed);
    assert!(bench.until(at(0, 11, 0)).health().failed);
    assert!(Bench::new("").send([failure(0).label("will_retry", "true"), failure(5)]).health().failed);
}

#[test]
fn neither_another_group_nor_a_backfill_hides_a_failure() {
    let mut bench = Bench::new("[[job]]\nmatch = '*'\ngroup_by = ['customer']");
    let of = |customer, status, minute| event(status, at(5, 5, minute)).label("customer", customer);
    assert!(
        bench
            .send([of("a", Failed, 0).dated(5), of("b", Completed, 1), of("a", Completed, 2).dated(1)])
            .health()
            .failed
    );
    assert!(!bench.send([of("a", Completed, 3).dated(5)]).health().failed);
}

#[test]
fn a_failed_check_stands_until_one_passes() {
    let mut bench = Bench::new("");
    let health = bench.send([check(0, Outcome::Fail), event(Started, at(1, 5, 0))]).health();
    assert_eq!((health.check_failed, health.last_success), (true, None));
    let health = bench.send([check(1, Outcome::Warning)]).health();
    assert_eq!((health.check_failed, health.last_success), (false, Some(at(1, 6, 0))));
}

#[test]
fn an_empty_load_stands_until_the_next_good_one() {
    let mut bench = Bench::new("");
    bench.send((0..20).map(|day| load(day, near(1000.0, day))));
    let short = bench.send([load(20, 12.0)]).health();
    assert_eq!((short.outlier, short.empty_load), (true, false));
    assert!(bench.send([load(21, 0.0)]).restart().health().empty_load);
    let recovered = bench.send([load(22, 1000.0)]).health();
    assert_eq!((recovered.outlier, recovered.empty_load), (false, false));
}
