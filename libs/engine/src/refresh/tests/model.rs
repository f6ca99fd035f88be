//! Random histories, in random orders, with repeats, backlogs, restarts and a target that fails, against a model that
//! reads every event again each time.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const JOBS: [&str; 3] = ["A", "B", "Q"];

/// The runs of one job follow one another, and some never end. No two events share a time.
fn history(random: &mut fastrand::Rng) -> Vec<Status> {
    let (mut events, mut open) = (Vec::new(), BTreeMap::<&str, Status>::new());
    let (mut date, mut turns) = (MON, JOBS.into_iter().cycle());
    for minute in 1..random.i64(10..70) {
        // Mostly the usual order, as pure chance seldom makes a rule ready.
        let usual = open.keys().next().copied().or_else(|| turns.next()).unwrap();
        let job = if random.u8(..5) == 0 { JOBS[random.usize(..3)] } else { usual };
        if random.u8(..12) == 0 {
            date = if date == MON { TUE } else { MON };
        }
        match open.remove(job).filter(|_| random.u8(..10) > 0) {
            Some(start) => {
                let status = if random.u8(..6) == 0 { Phase::Failed } else { Phase::Completed };
                let outcome = (job == "Q").then(|| if random.u8(..4) == 0 { Outcome::Fail } else { Outcome::Pass });
                events.push(Status { status, outcome, time: at(minute), ..start });
            }
            None => {
                let start = on(date, started(&format!("{job}/{minute}"), minute));
                open.insert(job, start.clone());
                events.push(start);
            }
        }
    }
    events
}

/// The run ids of A and B, if they may be refreshed on.
fn ready(seen: &[Status], date: Day) -> Option<[events::Text; 2]> {
    let newest = |job: &str| {
        let own = || seen.iter().filter(move |event| event.name == job && event.business_date == Some(date));
        let last = own().max_by_key(|event| event.time)?;
        let began = own().filter(|event| event.run_id == last.run_id).map(|event| event.time).min()?;
        (last.status == Phase::Completed && last.outcome != Some(Outcome::Fail)).then_some((began, last))
    };
    let ((_, a), (_, b), (check_began, _)) = (newest("A")?, newest("B")?, newest("Q")?);
    (check_began > a.time.max(b.time)).then(|| [a.run_id.clone().unwrap(), b.run_id.clone().unwrap()])
}

fn loads_of(refresh: &Refresh) -> [events::Text; 2] {
    [0, 1].map(|at| refresh.inputs[at].run_id.clone().unwrap())
}

/// Gives how many refreshes succeeded.
fn play(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut events = history(&mut random);
    for _ in 0..random.usize(..8) {
        let (from, to) = (random.usize(..events.len()), random.usize(..events.len()));
        let event = if random.bool() { events.remove(from) } else { events[from].clone() };
        events.insert(to, event);
    }
    let mut bench = Bench::delivering(Rule { tries: 1000, ..checked("'A', 'B'", "'Q'") });
    bench.wait_until(at(100));
    let (mut seen, mut events) = (Vec::new(), events.into_iter());
    let (mut ids, mut succeeded, mut known_ticket) = (BTreeMap::new(), BTreeSet::new(), None);
    let mut steps_left = 600;
    while steps_left > 0 {
        steps_left -= 1;
        let is_ending = steps_left < 20;
        let ticket = bench.replay.machine.tickets().next();
        match random.u8(..8) {
            _ if ticket.is_some() && (is_ending || random.u8(..3) == 0) => {
                let sent = bench.replay.machine.order("cube").unwrap().refresh;
                assert!(succeeded.insert((sent.business_date, loads_of(&sent))), "seed {seed}: refreshed twice");
                bench.succeed();
            }
            _ if is_ending => {
                bench.wait(400);
                bench.catch_up();
            }
            0 if ticket.is_some() => _ = bench.refuse(),
            1 => {
                bench.restart();
                known_ticket = None;
            }
            2 => bench.wait(2),
            3..=5 => bench.catch_up(),
            _ => match events.next() {
                Some(event) => {
                    seen.push(event.clone());
                    bench.replay.queue(event, bench.replay.now());
                }
                None => steps_left = steps_left.min(20),
            },
        }
        // Safety: each try begins on data that is good by all that has been seen, under an id that is that data's own.
        let ticket = bench.replay.machine.tickets().next();
        if ticket.is_some() && ticket != known_ticket {
            let sent = bench.replay.machine.order("cube").unwrap().refresh;
            let data = (sent.business_date, loads_of(&sent));
            assert_eq!(ready(&seen, data.0.unwrap()).as_ref(), Some(&data.1), "seed {seed}: sent on bad data");
            assert_eq!(ids.entry(data).or_insert(sent.refresh_id.clone()), &sent.refresh_id, "seed {seed}");
        }
        known_ticket = ticket;
    }
    // Liveness: whatever is good in the end has been refreshed.
    for date in [MON, TUE] {
        assert!(ready(&seen, date).is_none_or(|runs| succeeded.contains(&(Some(date), runs))), "seed {seed}: missed");
    }
    assert_eq!(ids.values().collect::<BTreeSet<_>>().len(), ids.len(), "seed {seed}: one id for different data");
    let record_ids: BTreeSet<_> = bench.records().map(|step| &step.event_id).collect();
    assert_eq!(record_ids.len(), bench.records().count(), "seed {seed}");
    succeeded.len()
}

#[test]
fn no_try_is_on_bad_data_none_is_doubled_and_none_is_missed() {
    let refreshes: usize = (0..600).map(play).sum();
    assert!(refreshes > 300, "only {refreshes} refreshes: the histories test too little");
}
