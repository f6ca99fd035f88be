use formats::{parse_day, parse_edge, parse_time};

use crate::*;

#[test]
fn times_are_read_as_people_and_databases_write_them() {
    for text in [
        "2021-11-03T17:15:00Z",
        "2021-11-03t18:15:00.000000000+01:00[Europe/Paris]",
        "2021-11-03 12:15:00 -0500",
        "2021-11-03 17:15:00.0000000 UTC",
        "2021-11-03-17.15.00.000000",
        "2021/11/3 17:15",
        "03/11/2021:17:15",
        "3/11/21 5:15 PM",
        "3/11/2021, 5:15:00\u{202f}pm",
        "03.11.2021 17:15:00",
        "03-NOV-21 05.15.00.000000 PM",
        "03/Nov/2021:17:15:00 +0000",
        "Nov  3 2021  5:15:00:000PM",
        "November 3, 2021 17:15",
        "Wed, 03 Nov 2021 17:15:00 GMT",
        "20211103T171500Z",
        "20211103171500",
        "1635959700",
        "1635959700000",
        "1635959700000000",
    ] {
        assert_eq!(parse_time(text, &options()), Ok(at("2021-11-03T17:15Z")), "{text}");
    }
    assert_eq!(parse_time("2021-11-03 12:00:00.5 AM", &options()), Ok(at("2021-11-03T00:00:00.500Z")));
    assert_eq!(parse_time("2000000000", &options()), Ok(at("2033-05-18T03:33:20Z")));
}

#[test]
fn doubtful_times_are_refused() {
    for text in [
        "11/13/2021:05:15",
        "2021-02-30",
        "21-11-03",
        "2021-11-03 25:00",
        "2021-11-03 05:15 BST",
        "05:15",
        "44503.2",
        "0",
        "1900-01-01",
    ] {
        assert!(parse_time(text, &options()).is_err(), "{text}");
    }
}

#[test]
fn a_time_with_no_zone_is_in_the_configured_one() {
    assert_eq!(parse_time("03/07/2021:05:15", &london()), Ok(at("2021-07-03T04:15Z")));
    assert_eq!(parse_time("2021-07-03T05:15Z", &london()), Ok(at("2021-07-03T05:15Z")));
    assert_eq!(parse_day("2021-07-03T00:00+01:00", &options()).unwrap().to_string(), "2021-07-03");
}

#[test]
fn an_edge_splits_at_the_colon_that_is_in_no_name() {
    for (text, source, target) in [
        ("A:B", Some("A"), "B"),
        ("T", None, "T"),
        ("s3://b/k", None, "s3://b/k"),
        ("s3://b/k: C", Some("s3://b/k"), "C"),
        ("s3://b/k:gs://c/d", Some("s3://b/k"), "gs://c/d"),
        ("postgres://db:5432/s.t:B", Some("postgres://db:5432/s.t"), "B"),
        (r"C:\in\x.csv:T", Some(r"C:\in\x.csv"), "T"),
        ("dbfs:/mnt/x:T", Some("dbfs:/mnt/x"), "T"),
        ("arn:aws:s3:::b -> T", Some("arn:aws:s3:::b"), "T"),
    ] {
        let edge = parse_edge(text).unwrap();
        assert_eq!((edge.source.as_deref(), edge.target.as_deref()), (source, Some(target)));
    }
    assert!(parse_edge("A:B, C:D").is_err());
}
