//! The codec against Apache's own Avro library, and against older and newer writers.

use apache_avro::Schema as Reference;
use apache_avro::types::Value;
use events::avro;
use events::{Day, Edge, Phase, Record, Status, Time, Topic};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn encode(record: &Record) -> Vec<u8> {
    let mut datum = Vec::new();
    avro::write_datum(record, &mut datum);
    datum
}

fn reference_read(schema: &Reference, mut datum: &[u8]) -> Value {
    let reader = apache_avro::reader::datum::GenericDatumReader::builder(schema).build().unwrap();
    let value = reader.read_value(&mut datum).unwrap();
    assert!(datum.is_empty(), "bytes are left over");
    value
}

fn reference_write(schema: &Reference, value: Value) -> Vec<u8> {
    let writer = apache_avro::writer::datum::GenericDatumWriter::builder(schema).build().unwrap();
    writer.write_value_to_vec(value).unwrap()
}

/// Reads what a writer with these fields wrote.
fn read_from_writer(fields: serde_json::Value, values: Vec<(&str, Value)>) -> Result<Record, avro::Unreadable> {
    let text = json!({ "type": "record", "name": "Status", "fields": fields }).to_string();
    let value = Value::Record(values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
    let datum = reference_write(&Reference::parse_str(&text).unwrap(), value);
    avro::read_datum(Topic::Status, &text.parse().unwrap(), &datum)
}

#[test]
fn every_topics_type_has_exactly_its_schemas_fields() {
    for &topic in Topic::ALL {
        let blank = json!({
            "topic": topic, "time": "2021-11-03T05:15:00Z",
            "name": "a", "refresh": "a", "service": "a", "subject": "a", "event_id": "a",
        });
        let record: Record = serde_json::from_value(blank).unwrap();
        let schema = Reference::parse_str(topic.schema_text()).unwrap();
        let Value::Record(fields) = reference_read(&schema, &encode(&record)) else { panic!("{topic} is no record") };
        let in_json = serde_json::to_value(&record).unwrap();
        let names: Vec<_> = in_json.as_object().unwrap().keys().skip(1).collect();
        assert_eq!(names, fields.iter().map(|(name, _)| name).collect::<Vec<_>>(), "{topic}");
        assert_eq!(avro::read_datum(topic, avro::schema(topic), &encode(&record)).unwrap(), record);
    }
}

#[test]
fn every_field_has_a_doc_and_every_enum_defaults_to_unknown() {
    fn check(node: &serde_json::Value) {
        if node["type"] == "enum" {
            assert_eq!(node["default"], "Unknown", "{node}");
        }
        for field in node["fields"].as_array().into_iter().flatten() {
            assert!(field["doc"].is_string(), "{field}");
        }
        node.as_array()
            .into_iter()
            .flatten()
            .chain(node.as_object().into_iter().flat_map(|map| map.values()))
            .for_each(check);
    }
    Topic::ALL.iter().for_each(|topic| check(&serde_json::from_str(topic.schema_text()).unwrap()));
}

#[test]
fn a_writer_may_lack_fields_add_fields_and_add_symbols() {
    let fields = json!([
        { "name": "tags", "type": { "type": "array", "items": "string" } },
        { "name": "name", "type": "string" },
        { "name": "urgency", "type": { "type": "enum", "name": "Urgency", "symbols": ["Low", "High"] } },
        { "name": "status", "type": { "type": "enum", "name": "Phase", "symbols": ["Paused", "Completed"] } },
        { "name": "time", "type": { "type": "long", "logicalType": "timestamp-millis" } },
    ]);
    for (symbol, status) in
        [(Value::Enum(1, "Completed".into()), Phase::Completed), (Value::Enum(0, "Paused".into()), Phase::Unknown)]
    {
        let values = vec![
            ("tags", Value::Array(vec!["x".into()])),
            ("name", "Bload1".into()),
            ("urgency", Value::Enum(1, "High".into())),
            ("status", symbol),
            ("time", Value::TimestampMillis(1_000)),
        ];
        let expected = Status { name: "Bload1".into(), status, time: Time(1_000), ..Status::default() };
        assert_eq!(read_from_writer(fields.clone(), values).unwrap(), expected.into());
    }
}

#[test]
fn a_record_of_an_unrelated_schema_is_unreadable() {
    let error =
        read_from_writer(json!([{ "name": "price", "type": "long" }]), vec![("price", Value::Long(3))]).unwrap_err();
    assert_eq!(error.to_string(), "the record has no name");
}

#[test]
fn json_has_text_times_and_null_for_what_is_absent() {
    let status = Status { time: Time(1_635_916_500_000), business_date: Some(Day(18_934)), ..Status::default() };
    let json = serde_json::to_value(Record::from(status)).unwrap();
    assert_eq!((&json["time"], &json["business_date"]), (&json!("2021-11-03T05:15:00Z"), &json!("2021-11-03")));
    assert_eq!((json.get("owner"), &json["topic"]), (Some(&json!(null)), &json!("status")));
}

fn statuses() -> impl Strategy<Value = Status> {
    let numbers = (1..4_000_000_000_000_i64, any::<Option<i32>>(), proptest::option::of(0..30_000));
    let metrics = proptest::collection::vec((".{0,8}", -1e18..1e18), 0..4);
    (".{1,40}", any::<Option<String>>(), proptest::sample::select(Phase::KNOWN), numbers, metrics).prop_map(
        |(name, text, status, (time, attempt, day), metrics)| Status {
            name: name.into(),
            status,
            time: Time(time),
            source_to_target: vec![Edge { source: text.as_deref().map(Into::into), target: Some("T".into()) }],
            message: text.map(Into::into),
            attempt,
            business_date: day.map(Day),
            metrics: metrics.into_iter().collect(),
            ..Status::default()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_status_survives_both_libraries_json_and_state(status in statuses()) {
        prop_assert_eq!(&postcard::from_bytes::<Status>(&postcard::to_stdvec(&status).unwrap()).unwrap(), &status);
        let record = Record::from(status);
        prop_assert_eq!(&serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), &record);
        let schema = Reference::parse_str(Topic::Status.schema_text()).unwrap();
        let rewritten = reference_write(&schema, reference_read(&schema, &encode(&record)));
        prop_assert_eq!(avro::read_datum(Topic::Status, avro::schema(Topic::Status), &rewritten).unwrap(), record);
    }

    #[test]
    fn a_truncated_datum_is_an_error_and_a_damaged_one_is_no_panic(status in statuses(), at: prop::sample::Index, byte: u8) {
        let mut datum = encode(&status.into());
        let at = at.index(datum.len());
        prop_assert!(avro::read_datum(Topic::Status, avro::schema(Topic::Status), &datum[..at]).is_err());
        datum[at] = byte;
        let _ = avro::read_datum(Topic::Status, avro::schema(Topic::Status), &datum);
    }
}
