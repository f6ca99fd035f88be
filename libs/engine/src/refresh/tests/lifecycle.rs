//! Rules that come, change and go, and state that must not grow.

use events::RefreshStatus::{Succeeded, Waiting};

use super::*;

#[test]
fn a_new_installation_fires_nothing_for_the_past_but_counts_it_as_input() {
    let rules = vec![rule("'A', 'B'")];
    let mut bench = Bench { replay: Replay::new(machine(&rules, at(0)), at(0)), rules, fed: 0 };
    bench.replay.machine = machine(&bench.rules, at(100));
    bench.replay.machine.start(machine::Start { wall: at(101) }, &mut Vec::new());
    bench.backlog([on(MON, done("A/1", 1)), on(MON, done("B/1", 2)), on(TUE, done("A/2", 3))]);
    assert_eq!(bench.records().count(), 0);
    // After the process began, and before it had joined its group.
    bench.send([on(MON, done("B/1", 100)), on(TUE, done("B/2", 100))]);
    assert_eq!(bench.dates_fired(), [Some(TUE)]);
}

#[test]
fn a_changed_rule_keeps_its_inputs_and_its_backlog() {
    let mut bench = Bench::new([rule("'A', 'B', 'C'")]);
    bench.send([on(MON, done("A", 1)), on(MON, done("B", 2)), on(TUE, done("A", 3))]);
    bench.rules = vec![rule("'B', 'A'")];
    bench.restart_at(at(10));
    bench.backlog([on(TUE, done("B", 4))]);
    assert_eq!(bench.dates_fired(), [Some(TUE)]);
}

#[test]
fn what_was_ready_and_held_survives_a_change() {
    let mut bench = Bench::new([Rule { settle: SignedDuration::from_mins(5), ..rule("'A'") }]);
    bench.send([done("A", 1)]).rules = vec![rule("{ any = ['A', 'B'] }")];
    bench.restart_at(at(2));
    bench.catch_up();
    bench.assert_stands(1, Succeeded, "");
}

#[test]
fn a_rule_that_is_away_for_a_while_misses_no_withdrawal() {
    let mut bench = Bench::new([rule("'A', 'B'")]);
    let rules = std::mem::take(&mut bench.send([done("A/1", 1)]).rules);
    bench.restart();
    bench.send([started("A/2", 2)]).rules = rules;
    bench.restart_at(at(3));
    bench.send([done("B/1", 4)]).assert_stands(0, Waiting, "A is running");
    bench.send([done("A/2", 5)]).assert_stands(1, Succeeded, "");
}

#[test]
fn a_rule_that_adds_a_topic_fires_nothing_for_its_history() {
    let outlier = |minute| events::Outlier { name: "A".into(), time: at(minute), ..Default::default() };
    let mut bench = Bench::new([]);
    bench.send([done("A", 100)]).rules = vec![Rule { on: vec![crate::refresh::Trouble::Outlier], ..rule("'A'") }];
    bench.restart();
    assert_eq!(bench.send([outlier(5)]).fired(), 0);
    assert_eq!(bench.send([outlier(101)]).fired(), 1);
}

#[test]
fn state_is_bounded_and_in_the_end_empty() {
    let mut bench = Bench::new([rule("'A*', 'B'")]);
    let mut sizes = Vec::new();
    for day in 0..120 {
        let run = |n: i64| done(&format!("A/{day}-{n}"), day * 1440 + n);
        bench.send((0..12).flat_map(|n| [run(n), on(Day(MON.0 + day as i32), run(n + 20))]));
        sizes.push(bench.replay.commit().values().map(Vec::len).sum::<usize>());
    }
    assert!(sizes[119] <= sizes[60] * 102 / 100, "{} after {}", sizes[119], sizes[60]);
    bench.rules.clear();
    bench.restart();
    bench.wait(42 * 86_400);
    assert_eq!(bench.replay.commit().len(), 0);
}

#[test]
fn a_cycle_or_a_repeated_name_is_refused() {
    let after = |name: &str, list| Rule { after: inputs(list), ..Rule::named(name.into()) };
    let error = |rules: &[Rule]| Rules::new(rules.to_vec(), &[], TimeZone::UTC).err().unwrap_or_default();
    assert!(
        error(&[after("x", "'A'"), after("a", "'c'"), after("b", "'a*'"), after("c", "'b'")])
            .contains("a -> b -> c -> a")
    );
    assert!(error(&[after("a", "'a'")]).contains("a -> a"));
    assert!(error(&[after("a", "'A'"), after("a", "'B'")]).contains("two refresh rules are named a"));
    assert_eq!(error(&[after("a", "'*'")]), "");
    assert_eq!(error(&[Rule { report_as: "a-refresh".into(), ..after("a", "'a'") }]), "");
}
