use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use events::{Status, Time};
use formats::Options;
use tempfile::TempDir;

use super::follower::{Follower, Round};

struct Logs {
    folder: TempDir,
    pattern: &'static str,
    follower: Follower,
}

impl Logs {
    fn new(pattern: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        Logs { follower: Self::open(&folder, pattern).unwrap(), folder, pattern }
    }

    fn open(folder: &TempDir, pattern: &str) -> anyhow::Result<Follower> {
        let source = serde_json::from_value(serde_json::json!({"path": folder.path().join(pattern)}))?;
        Follower::open(&[source], &Options::default(), folder.path().join("follow.json"))
    }

    fn restart(&mut self) {
        self.follower = Self::open(&self.folder, self.pattern).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        OpenOptions::new().create(true).append(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn poll_at(&mut self, now: Time) -> (Vec<Status>, Round) {
        let mut stored = Vec::new();
        let round = self.follower.poll(now, |events| {
            stored = events;
            Ok(())
        });
        (stored, round.unwrap())
    }

    /// The names of the new events, joined.
    fn names(&mut self) -> String {
        let (events, round) = self.poll_at(Time::now());
        assert!(round.problems.is_empty(), "{:?}", round.problems);
        events.iter().map(|event| event.name.as_str()).collect::<String>()
            + &if round.more_waits { self.names() } else { String::new() }
    }
}

fn lines(names: &str) -> String {
    names.chars().map(|name| format!("{{\"name\": \"{name}\", \"status\": \"Completed\"}}\n")).collect()
}

#[test]
fn a_half_written_line_waits_even_across_a_restart() {
    let mut logs = Logs::new("*.log");
    let text = lines("AB");
    logs.append("etl.log", &text[..50]);
    logs.append("etl.txt", &lines("X"));
    assert_eq!(logs.names(), "A");
    logs.restart();
    logs.append("etl.log", &text[50..]);
    assert_eq!([logs.names(), logs.names()], ["B", ""]);
}

#[test]
fn rotation_loses_and_repeats_nothing() {
    for pattern in ["etl.log", "etl.log*"] {
        for (copies, restarts) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut logs = Logs::new(pattern);
            logs.append("etl.log", &lines("A"));
            assert_eq!(logs.names(), "A");
            logs.append("etl.log", &lines("B"));
            if copies {
                fs::copy(logs.path("etl.log"), logs.path("etl.log.1")).unwrap();
                fs::write(logs.path("etl.log"), "").unwrap();
            } else {
                logs.rename("etl.log", "etl.log.1");
            }
            logs.append("etl.log", &lines("CDE"));
            logs.append("etl.log.2.gz", "compressed\n");
            if restarts {
                logs.restart();
            }
            assert_eq!(logs.names(), "BCDE", "{pattern}, copies: {copies}, restarts: {restarts}");
            logs.append("etl.log.1", &lines("F"));
            logs.restart();
            assert_eq!([logs.names(), logs.names()], ["F", ""]);
        }
    }
}

#[test]
fn a_deleted_file_is_read_to_its_end_and_then_forgotten() {
    let mut logs = Logs::new("*.log");
    logs.append("etl.log", &lines("A"));
    assert_eq!(logs.names(), "A");
    logs.append("etl.log", &(lines("B") + "{\"name\""));
    fs::remove_file(logs.path("etl.log")).unwrap();
    assert_eq!(logs.names(), "B");
    let later = Time::now().plus_seconds(60.0);
    assert!(logs.poll_at(later).1.problems[0].contains("etl.log: line 3: not valid JSON"));
    assert_eq!(logs.poll_at(later).1.files, 0);
}

#[test]
fn an_export_that_is_replaced_is_read_from_where_it_differs_or_afresh() {
    let mut logs = Logs::new("*/runs.csv");
    fs::create_dir(logs.path("a")).unwrap();
    for (rows, new) in [("A", "A"), ("AB", "B"), ("CB", "CB")] {
        logs.append(
            "draft",
            &rows.chars().fold("job,end\n".to_owned(), |text, job| format!("{text}{job},2021-11-03\n")),
        );
        logs.rename("draft", "a/runs.csv");
        assert_eq!(logs.names(), new);
    }
}

#[test]
fn events_that_could_not_be_stored_are_read_again_with_the_same_times() {
    let mut logs = Logs::new("*.log");
    logs.append("etl.log", &lines("A"));
    let mut refused = Vec::new();
    let result = logs.follower.poll(Time::now(), |events| {
        refused = events;
        anyhow::bail!("the spool is full")
    });
    assert!(result.is_err());
    logs.restart();
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    fs::File::open(logs.path("etl.log")).unwrap().set_modified(later).unwrap();
    assert_eq!(logs.poll_at(Time::now().plus_seconds(90.0)).0[0].time, refused[0].time);
}

#[test]
fn long_files_and_long_lines_are_read_whole() {
    let mut logs = Logs::new("**/*.log");
    let long = format!("{{\"name\": \"L\", \"status\": \"Failed\", \"message\": \"{}\"}}\n", "x".repeat(400_000));
    logs.append("etl.log", &(lines(&"A".repeat(10_000)) + &long + &lines("Z")));
    assert_eq!(logs.names(), "A".repeat(10_000) + "LZ");
}

#[test]
fn a_missing_folder_is_reported_and_its_positions_are_kept() {
    let mut logs = Logs::new("a/*.log");
    fs::create_dir(logs.path("a")).unwrap();
    logs.append("a/etl.log", &lines("A"));
    assert_eq!(logs.names(), "A");
    logs.rename("a", "away");
    logs.restart();
    assert!(logs.poll_at(Time::now()).1.failures[0].contains("No such file"));
    logs.rename("away", "a");
    assert_eq!(logs.names(), "");
}

#[test]
fn positions_of_a_newer_version_are_refused() {
    let logs = Logs::new("*.log");
    logs.append("follow.json", r#"{"version": 2, "files": {}}"#);
    assert!(format!("{:#}", Logs::open(&logs.folder, "*.log").err().unwrap()).contains("version 2"));
}
