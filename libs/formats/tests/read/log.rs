use formats::{Appended, read_appended};

use crate::*;

/// Follows a file that grows by `step` bytes at a time, and gives the events' names and the lines of the problems.
fn follow(file: &str, step: usize) -> (String, Vec<usize>) {
    let (mut names, mut lines, mut offset) = (String::new(), Vec::new(), 0);
    let sizes =
        (0..file.len()).step_by(step).map(|size| (size, false)).chain([(file.len(), false), (file.len(), true)]);
    for (size, is_final) in sizes {
        let head = &file.as_bytes()[..size];
        let line = 1 + head[..offset].iter().filter(|byte| **byte == b'\n').count();
        let log = Appended { head, bytes: &head[offset..], offset: offset as u64, line, is_final };
        let (length, report) = read_appended(&log, &options(), |event| names += &event.name);
        offset += length;
        lines.extend(report.problems.listed.iter().map(|problem| problem.line.unwrap()));
    }
    assert_eq!(offset, file.len());
    (names, lines)
}

#[test]
fn json_is_read_once_however_it_is_written_and_bad_lines_hide_nothing() {
    let file = "\u{feff}{\"name\": \"A\", \"status\": \"Started\"}\r\n\
        [INFO] starting\n\
        {\"name\": \"x\", \"stat\n\
        {\"name\": \"y\",\n\
        {\n  \"jobName\": \"é\",\n  \"status\": \"success\"\n}\n\
        {\"name\": \"z\", \"status\": \"odd\"}\n  \
        {\"name\": \"C\", \"status\": \"Started\"}\n\
        {\"name\"";
    for step in [1, 7, 1000] {
        assert_eq!(follow(file, step), ("AéC".into(), vec![2, 3, 4, 9, 11]), "{step}");
    }
}

#[test]
fn rows_are_read_under_their_header_and_a_stray_quote_hides_nothing() {
    let file = "job,end,message\nA,2021-11-03,\"two\nlines, \"\"quoted\"\"\"\nx,never,\nB,2021-11-03,5\" disk\ny,2021-11-03,\"open\nC,2021-11-03,\nD,2021-11-03,";
    for step in [1, 7, 1000] {
        assert_eq!(follow(file, step), ("ABCD".into(), vec![4, 6]), "{step}");
    }
}
