//! Gives the same bytes to every reader, and whatever they accept to stats: nothing may panic, hang or fail to restore.

#![no_main]

use std::sync::Arc;

use engine::stats::{Config, Stats};
use events::{Record, Time, Topic, avro};
use formats::{Appended, Arrival, Options};
use jiff::tz::TimeZone;
use machine::Replay;

const NOW: Time = Time(1_800_000_000_000);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options { now: NOW, arrival: Arrival::Replay, ..Options::default() };
    let mut records = Vec::new();
    formats::read_each(bytes, &options, |event| records.push(Record::Status(event)));
    for record in &records {
        assert_eq!(&through_avro(record), record);
    }

    let log = Appended { head: bytes, bytes, offset: 0, line: 1, is_final: bytes.len().is_multiple_of(2) };
    let (taken, _) = formats::read_appended(&log, &options, drop);
    assert!(taken <= bytes.len());

    // A direct producer's record passes no validation.
    records.extend(avro::read_datum(Topic::Status, avro::schema(Topic::Status), bytes));
    if !records.is_empty() {
        replay(records);
    }
});

fn through_avro(record: &Record) -> Record {
    let mut datum = Vec::new();
    avro::write_datum(record, &mut datum);
    avro::read_datum(record.topic(), avro::schema(record.topic()), &datum).unwrap()
}

fn replay(records: Vec<Record>) {
    let stats = || Stats::new(Arc::new(Config::new(&[], TimeZone::UTC)), |_| true);
    let mut replay = Replay::new(stats(), NOW);
    records.into_iter().for_each(|record| replay.send(record, NOW));
    replay.restart(stats(), NOW).unwrap();
    replay.advance(NOW.plus_seconds(4e7));
}
