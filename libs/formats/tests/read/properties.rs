use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::*;

const INPUTS: [&str; 4] = [
    r#"[{"name": "é", "status": "Started", "time": "03/11/2021:05:15", "source_to_target": ["s3://b:1/k:B"], "rows": 1}]"#,
    "job;status;start;end;rows;cpu_s\nA;S;3 Nov 21 5:00 PM;2021-11-03T18:20:00.5+01:00;\"1.200\";1,5\n",
    r#"{"eventType":"FAIL","eventTime":"2021-11-03T05:15:00Z","run":{"runId":"r"},"job":{"name":"a_20211103"},"outputs":[{"name":"t"}]}"#,
    r#"{"jobName": "J", "jobId": 7, "time": 1635916500000, "type": "task", "stageId": 1, "status": "success"}"#,
];

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_input_is_refused_or_gives_events_that_read_back(
        input in prop::sample::select(&INPUTS[..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..3usize, "[0-9\",;:./{}\n“é -]{0,2}"), 1..4),
    ) {
        let mut input = input.as_bytes().to_vec();
        for (place, removed, added) in damage {
            let at = place.index(input.len());
            input.splice(at..input.len().min(at + removed), added.bytes());
        }
        let log = formats::Appended { head: &input, bytes: &input, offset: 0, line: 1, is_final: true };
        prop_assert_eq!(formats::read_appended(&log, &options(), drop).0, input.len());
        for event in formats::read(&input, &options()).map(|batch| batch.events).unwrap_or_default() {
            prop_assert_eq!(one(serde_json::to_string(&event).unwrap()), event);
        }
    }

    #[test]
    fn any_instant_reads_back_from_its_text_and_its_number(millis in 100_000_000_000..4_000_000_000_000i64) {
        prop_assert_eq!(formats::parse_time(&Time(millis).to_string(), &london()), Ok(Time(millis)));
        prop_assert_eq!(formats::parse_time(&millis.to_string(), &london()), Ok(Time(millis)));
    }
}
