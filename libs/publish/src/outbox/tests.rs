use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use tempfile::TempDir;

use super::*;

fn holding(events: impl IntoIterator<Item = i32>) -> (TempDir, Outbox) {
    let root = TempDir::new().unwrap();
    let outbox = Outbox::under(root.path(), &"http://127.0.0.1:1".parse().unwrap());
    make_private(&outbox.folder).unwrap();
    for (place, event) in events.into_iter().enumerate() {
        fs::write(outbox.folder.join(format!("{place:020}-0{EVENT}")), event.to_string()).unwrap();
    }
    (root, outbox)
}

/// Sends to a server that answers by `judge`, and returns the requests that it accepted.
fn send(outbox: &Outbox, new: Option<&str>, mut judge: impl FnMut(&[i32]) -> Reply) -> (Report, Vec<Vec<i32>>) {
    let mut accepted = Vec::new();
    let report = outbox.send(new.map(str::as_bytes), Instant::now() + Duration::from_secs(600), |body| {
        let Ok(events) = serde_json::from_slice::<Vec<i32>>(&body) else { return Reply::Refused("no JSON".into()) };
        let reply = judge(&events);
        accepted.extend((reply == Reply::Accepted).then_some(events));
        reply
    });
    (report, accepted)
}

fn contents(folder: &Path, ending: &str) -> Vec<String> {
    list(folder, ending).unwrap().iter().map(|name| fs::read_to_string(folder.join(name)).unwrap()).collect()
}

#[test]
fn the_new_event_travels_with_the_last_of_the_waiting() {
    let (_root, outbox) = holding(0..250);
    let (report, requests) = send(&outbox, Some("250"), |_| Reply::Accepted);
    assert_eq!(requests, [(0..200).collect::<Vec<_>>(), (200..251).collect()]);
    assert_eq!(report, Report { reply: Reply::Accepted, sent: 250, warnings: vec![] });
    assert!(contents(&outbox.folder, EVENT).is_empty());
}

#[test]
fn an_outage_part_way_keeps_the_rest() {
    let (_root, outbox) = holding(0..202);
    let down = Reply::Unavailable("down".into());
    let (report, _) = send(&outbox, Some("9"), |events| if events[0] == 0 { Reply::Accepted } else { down.clone() });
    assert_eq!((report.reply, report.sent), (down, 200));
    assert_eq!(contents(&outbox.folder, EVENT), ["200", "201"]);
}

#[test]
fn a_refused_event_is_set_aside_with_its_reason_and_blocks_nothing() {
    for refusal in [Reply::Refused, Reply::Forbidden] {
        let (_root, outbox) = holding([1, -2, 3]);
        let judge = |events: &[i32]| if events.contains(&-2) { refusal("negative".into()) } else { Reply::Accepted };
        let (report, requests) = send(&outbox, Some("4"), judge);
        assert_eq!((report.reply, requests.concat()), (Reply::Accepted, vec![4, 1, 3]));
        assert!(report.warnings[0].contains("negative"));
        let refused = outbox.folder.join("refused");
        assert_eq!([contents(&refused, EVENT), contents(&refused, REASON)], [["-2"], ["negative"]]);
        assert!(contents(&outbox.folder, EVENT).is_empty());
    }
}

#[test]
fn a_token_that_may_not_publish_sets_nothing_aside() {
    let (_root, outbox) = holding([1, 2]);
    let (report, _) = send(&outbox, Some("3"), |_| Reply::Forbidden("read only".into()));
    assert_eq!(report.reply, Reply::Forbidden("read only".into()));
    assert_eq!(contents(&outbox.folder, EVENT), ["1", "2"]);
}

#[test]
fn a_second_sender_leaves_the_waiting_events_to_the_first() {
    let (_root, outbox) = holding([1]);
    let (_, first) = send(&outbox, None, |_| {
        assert_eq!(send(&outbox, Some("2"), |_| Reply::Accepted).1, [[2]]);
        Reply::Accepted
    });
    assert_eq!(first, [[1]]);
}

#[test]
fn the_oldest_make_room_and_a_newer_format_is_untouched() {
    let (_root, outbox) = holding(10..20);
    fs::write(outbox.folder.join("0.v2.json"), "later").unwrap();
    assert_eq!(trim(&outbox.folder, 5, 100).unwrap(), 5);
    assert_eq!(trim(&outbox.folder, 5, 4).unwrap(), 3);
    let (report, requests) = send(&outbox, None, |_| Reply::Accepted);
    assert_eq!(requests, [[18, 19]]);
    assert!(report.warnings[0].contains("newer format"));
    assert_eq!(contents(&outbox.folder, ".json"), ["later"]);
}

#[test]
fn a_folder_that_others_can_write_to_is_not_used() {
    let (_root, outbox) = holding([1]);
    fs::set_permissions(&outbox.folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(outbox.keep(b"2").is_err());
    assert_eq!(send(&outbox, Some("3"), |_| Reply::Accepted).1, [[3]]);
}
