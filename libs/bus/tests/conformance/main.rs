//! One suite for both logs. Kafka is the broker at `TEST_BROKERS`, or else one that the suite starts.

mod counter;
mod rig;

use std::time::Duration;

use bus::{Fatal, Start};
use events::{Record, Status, Time, Topic};

use crate::counter::{event, timer};
use crate::rig::{Rig, eventually};

macro_rules! on_both_logs {
    ($($case:ident),+ $(,)?) => {
        mod local {
            $(#[test] fn $case() { super::$case(&crate::Rig::local()) })+
        }
        mod kafka {
            $(#[test] fn $case() { super::$case(&crate::Rig::kafka()) })+
        }
    };
}

on_both_logs!(
    a_reader_resumes_from_its_positions,
    state_and_positions_survive_a_restart,
    an_unreadable_record_is_set_aside_and_blocks_nothing,
    a_key_is_never_split_and_keeps_its_order,
    a_timer_fires_with_no_input,
    a_timer_that_the_backlog_cancels_never_fires,
    an_update_is_committed_before_the_host_hears_of_it,
    an_output_too_large_for_kafka_is_set_aside,
    state_of_a_newer_format_stops_the_role,
);

fn a_reader_resumes_from_its_positions(rig: &Rig) {
    let names = |reader: &mut bus::Reader| {
        let mut names = Vec::new();
        reader.read_to_end(|entry| names.push(entry.record.unwrap().key().to_string())).unwrap();
        names.sort();
        names
    };
    rig.bus.publish(&[event("a"), event("b")]).unwrap();
    let mut first = rig.bus.reader(&[Topic::Status], Start::Beginning);
    let mut from_end = rig.bus.reader(&[Topic::Status], Start::End);
    assert_eq!((names(&mut first), names(&mut from_end)), (vec!["a".into(), "b".into()], vec![]));

    rig.bus.publish(&[event("c")]).unwrap();
    assert_eq!(names(&mut rig.bus.reader(&[Topic::Status], Start::After(first.positions()))), ["c"]);
    let entry = eventually(|| from_end.poll(Duration::from_secs(1)).unwrap().entries.pop());
    assert_eq!(entry.record.unwrap().key(), "c");
}

fn state_and_positions_survive_a_restart(rig: &Rig) {
    rig.bus.publish(&[event("a"), event("b"), event("a")]).unwrap();
    let replica = rig.start(true);
    rig.await_records(Topic::Runs, 3);
    replica.stop();

    rig.bus.publish(&[event("a"), event("b")]).unwrap();
    let replica = rig.start(true);
    assert_eq!(rig.counts(5), ["a 1", "a 2", "a 3", "b 1", "b 2"]);
    assert_eq!(replica.names(), ["a", "b"]);
    replica.stop();
}

fn an_unreadable_record_is_set_aside_and_blocks_nothing(rig: &Rig) {
    let unknown_schema = b"\xc3\x01________rest";
    rig.bus.publish_raw(Topic::Status, b"a", b"not avro").unwrap();
    rig.bus.publish_raw(Topic::Status, b"a", unknown_schema).unwrap();
    rig.bus.publish(&[event("a")]).unwrap();
    let replica = rig.start(true);
    assert_eq!(rig.counts(1), ["a 1"]);
    let [Record::DeadLetter(first), Record::DeadLetter(second)] = &rig.await_records(Topic::DeadLetters, 2)[..] else {
        panic!()
    };
    assert_eq!(
        (first.service.as_str(), first.source_topic.as_str(), &first.value.0[..]),
        ("counter", "status", &b"not avro"[..])
    );
    assert!(first.reason.contains("not Avro") && second.reason.contains("is not known"), "{first:?} {second:?}");
    replica.stop();
}

fn a_key_is_never_split_and_keeps_its_order(rig: &Rig) {
    for number in 1..=8 {
        rig.publish_with_key(
            &format!("stray {number}"),
            &Status { name: "a".into(), time: Time(number), ..Status::default() }.into(),
        );
        let appended = Time::now();
        eventually(|| (Time::now() > appended).then_some(()));
    }
    let replica = rig.start(true);
    let times: Vec<_> = rig.await_records(Topic::Runs, 8).iter().map(|run| run.time().0).collect();
    assert_eq!(times, [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(rig.counts(8).last().unwrap(), "a 8");
    replica.stop();
}

fn a_timer_fires_with_no_input(rig: &Rig) {
    let (replica, due) = (rig.start(true), Time::now().plus_seconds(1.0));
    rig.bus.publish(&[timer("a", due)]).unwrap();
    assert!(rig.await_records(Topic::Sla, 1)[0].time() >= due);
    replica.stop();
}

fn a_timer_that_the_backlog_cancels_never_fires(rig: &Rig) {
    let due = Time::now().plus_seconds(3.0);
    rig.bus.publish(&[timer("cancelled", due), timer("kept", due), event("cancelled")]).unwrap();
    eventually(|| (Time::now() > due).then_some(()));
    let replica = rig.start(true);
    let fired = rig.await_records(Topic::Sla, 1);
    assert_eq!(fired.iter().map(Record::key).collect::<Vec<_>>(), ["kept"]);
    replica.stop();
}

fn an_update_is_committed_before_the_host_hears_of_it(rig: &Rig) {
    use machine::Machine;

    let replica = rig.start(false);
    replica.handle.update(|machine, now, out| machine.apply(event("a"), now, out));
    eventually(|| replica.heard.lock().unwrap().pop());
    assert_eq!(rig.counts(0), ["a 1"]);
    replica.stop();
}

fn an_output_too_large_for_kafka_is_set_aside(rig: &Rig) {
    let replica = rig.start(true);
    let long =
        Status { name: "a".into(), time: Time(1), message: Some("x".repeat(600_000).into()), ..Status::default() };
    rig.bus.publish(&[long.into(), event("a")]).unwrap();
    assert_eq!(rig.counts(1), ["a 2"]);
    let [Record::DeadLetter(letter)] = &rig.await_records(Topic::DeadLetters, 1)[..] else { panic!() };
    assert!(letter.truncated && letter.source_topic == "runs");
    replica.stop();
}

fn state_of_a_newer_format_stops_the_role(rig: &Rig) {
    let replica = rig.start(true);
    rig.bus.publish(&[event(counter::WRITES_NEWER_STATE)]).unwrap();
    rig.await_records(Topic::Runs, 1);
    replica.stop();
    let error = rig.launch(true).unwrap().handle.join().unwrap_err();
    assert!(error.is::<Fatal>() && error.to_string().contains("run a newer aspire"), "{error}");
}

#[test]
fn a_second_copy_on_the_local_log_is_refused() {
    let rig = Rig::local();
    let first = rig.start(true);
    assert!(rig.launch(true).err().unwrap().to_string().contains("another counter is already running"));
    first.stop();
}

#[test]
fn replicas_on_kafka_share_the_shards_forward_strays_and_take_over() {
    let rig = Rig::kafka();
    let (first, second) = (rig.start(true), rig.start(true));
    let shards = |replica: &rig::Replica| replica.handle.inspect(<[_]>::len);
    eventually(|| (shards(&first) == Some(2) && shards(&second) == Some(2)).then_some(()));
    let names: Vec<String> = (0..12).map(|number| format!("job {number}")).collect();
    names.iter().for_each(|name| rig.publish_with_key("all on one partition", &event(name)));
    rig.await_records(Topic::Runs, 12);
    let (mine, theirs) = (first.names(), second.names());
    assert!(!mine.is_empty() && !theirs.is_empty() && mine.len() + theirs.len() == 12, "{mine:?} {theirs:?}");

    first.stop();
    rig.bus.publish(&names.iter().map(|name| event(name)).collect::<Vec<_>>()).unwrap();
    let mut expected: Vec<_> = names.iter().flat_map(|name| [format!("{name} 1"), format!("{name} 2")]).collect();
    expected.sort();
    assert_eq!(rig.counts(24), expected);
    second.stop();
}
