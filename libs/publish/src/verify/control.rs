//! Control files: JSON, the output of checksum tools, a table, or lines of keys and values.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::checksum::Checksum;
use super::claims::{Claims, Key};

/// What is said of one file.
type Entry = Vec<(String, String)>;

const SEPARATORS: [char; 6] = ['=', ':', ',', ';', '|', '\t'];

/// Also returns the name of the file that the control file describes, when that is not `file_name`.
pub fn read(text: &str, file_name: &str) -> Result<(Claims, Option<String>)> {
    let lines = text.split(['\r', '\n']).map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\x1a'));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let is_section = |line: &str| line.strip_prefix('[').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let entries = match lines.first() {
        Some(first) if first.starts_with(['{', '[']) && !is_section(first) => from_json(text)?,
        _ => from_checksum_tool(&lines).or_else(|| from_table(&lines)).unwrap_or_else(|| from_pairs(&lines)),
    };
    let is_ours = |entry: &&Entry| file_of(entry).is_some_and(|name| name.eq_ignore_ascii_case(file_name));
    let mut ours: Vec<_> = entries.iter().filter(is_ours).collect();
    let mut other = None;
    match &entries[..] {
        [only] if ours.is_empty() => (ours, other) = (vec![only], file_of(only).map(str::to_owned)),
        [_, _, ..] if ours.is_empty() => bail!("it lists {} files, but not {file_name}", entries.len()),
        _ => {}
    }
    let mut claims = Claims::default();
    ours.into_iter().flatten().try_for_each(|(key, value)| claims.add(key, value))?;
    ensure!(!claims.is_empty(), "it gives no record count, size or checksum; expected lines such as records=1000");
    Ok((claims, other))
}

fn file_of(entry: &Entry) -> Option<&str> {
    let (_, path) = entry.iter().rfind(|(key, _)| Key::parse(key) == Some(Key::File))?;
    path.rsplit(['/', '\\']).next().filter(|name| !matches!(*name, "" | "-" | "stdin"))
}

fn unquoted(text: &str) -> String {
    text.trim().trim_matches(['"', '\'']).trim().to_owned()
}

fn from_json(text: &str) -> Result<Vec<Entry>> {
    /// Returns what is said of no file in particular, which belongs to the object around it.
    fn collect(key: &str, value: &Value, entries: &mut Vec<Entry>) -> Entry {
        match value {
            Value::Array(items) => items.iter().flat_map(|item| collect(key, item, entries)).collect(),
            Value::Object(members) => {
                let named_by_key = key.contains('.').then(|| ("file".to_owned(), key.to_owned()));
                let members = members.iter().flat_map(|(key, member)| collect(key, member, entries));
                let entry: Entry = named_by_key.into_iter().chain(members).collect();
                match (file_of(&entry), has_claims(&entry)) {
                    (None, _) => return entry,
                    (Some(_), true) => entries.push(entry),
                    (Some(_), false) => {}
                }
                Entry::new()
            }
            scalar => vec![(key.to_owned(), scalar.as_str().map_or_else(|| scalar.to_string(), unquoted))],
        }
    }
    let (mut entries, mut rest) = (Vec::new(), Entry::new());
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        rest.extend(collect("", &value.context("it is not valid JSON")?, &mut entries));
    }
    match &mut entries[..] {
        [] => entries.push(rest),
        [only] => only.extend(rest),
        _ => {}
    }
    Ok(entries)
}

fn has_claims(entry: &Entry) -> bool {
    entry.iter().any(|(key, _)| matches!(Key::parse(key), Some(Key::Records | Key::Bytes | Key::Checksum)))
}

/// `HASH  NAME` as `sha256sum` prints, `SHA256 (NAME) = HASH` as BSD and OpenSSL do, or a hash alone.
fn from_checksum_tool(lines: &[&str]) -> Option<Vec<Entry>> {
    let entry = |line: &&str| {
        let tagged = line.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
        let (sum, name) = match tagged.and_then(|(name, rest)| Some((rest.trim().strip_prefix('=')?, name))) {
            Some(parts) => parts,
            None => line.split_once(char::is_whitespace).unwrap_or((line, "")),
        };
        let (sum, name) = (sum.trim(), name.trim().trim_start_matches('*'));
        let is_sum = sum.len() >= 32 && !sum.contains(SEPARATORS) && Checksum::parse(sum).is_some();
        is_sum.then(|| vec![("checksum".to_owned(), sum.to_owned()), ("file".to_owned(), name.to_owned())])
    };
    lines.iter().map(entry).collect()
}

/// A row that names two things that we know is a header.
fn from_table(lines: &[&str]) -> Option<Vec<Entry>> {
    let cells = |line: &str, delimiter: u8| -> Vec<String> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(line.as_bytes());
        reader.records().flatten().next().map_or_else(Vec::new, |row| row.iter().map(unquoted).collect())
    };
    let known = |header: &[String]| header.iter().filter(|name| Key::parse(name).is_some()).count();
    lines.iter().enumerate().take(20).find_map(|(at, line)| {
        let headers = b",;\t|".map(|delimiter| (cells(line, delimiter), delimiter));
        let (header, delimiter) = headers.into_iter().find(|(header, _)| known(header) >= 2)?;
        let rows = lines[at + 1..].iter().map(|line| cells(line, delimiter));
        let rows = rows.filter(|row| row.iter().any(|cell| !cell.is_empty()));
        let padded = |row: Vec<String>| row.into_iter().chain(std::iter::repeat(String::new()));
        Some(
            rows.map(|row| header.iter().cloned().zip(padded(row)).filter(|(key, _)| !key.is_empty()).collect())
                .collect(),
        )
    })
}

/// A second file name starts the entry of another file.
fn from_pairs(lines: &[&str]) -> Vec<Entry> {
    let (mut entries, mut entry) = (Vec::new(), Entry::new());
    for line in lines {
        let Some((key, value)) = line.split_once(SEPARATORS).or_else(|| line.rsplit_once(' ')) else { continue };
        let value = value.split(" #").next().unwrap_or_default().split(" ;").next().unwrap_or_default();
        let (key, value) = (unquoted(key), unquoted(value.trim_matches(SEPARATORS)));
        if Key::parse(&key) == Some(Key::File) && file_of(&entry).is_some() {
            entries.push(std::mem::take(&mut entry));
        }
        entry.extend((!key.is_empty()).then_some((key, value)));
    }
    entries.push(entry);
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUM: &str = "900150983cd24fb0d6963f7d28e17f72";

    #[test]
    fn every_layout_gives_the_same_claims() {
        for text in [
            "file=a.csv\nrecords=1200\nsize=3\nmd5=SUM",
            "# Nightly\r\nFile Name : C:\\out\\A.CSV\r\nNumber of Records: 1,200\r\nSize in bytes: 3\r\nMD5 sum: SUM\r\n",
            "[delivery]\nROW_COUNT = \"1200\" # no header\nbytes = 3\nchecksum = md5:SUM",
            "key;value\nrecord count;1.200;\n;;\nfile size;3;\nhash;SUM;",
            "Delivery note;;;\n\nFileName;Rows;Bytes;MD5\nb.csv;1;1;SUM\n\"a.csv\";1 200;3;SUM\n;;;",
            "file: b.csv\nrows: 1\nfile: a.csv\nrows: 1200\nbytes: 3\nmd5: SUM",
            r#"{"file": {"name": "a.csv", "size": 3}, "rows": 1200, "checksums": {"md5": "SUM"}}"#,
            r#"{"b.csv": {"rows": 1}, "a.csv": {"rows": 1200, "bytes": 3, "md5": "SUM"}}"#,
            r#"{"recordCount": 1200, "sizeInBytes": "3", "md5": "SUM"}"#,
            r#"{"name": "x", "resources": [{"path": "b", "rows": 1}, {"path": "a.csv", "rows": 1200.0, "bytes": 3, "hash": "SUM"}]}"#,
        ] {
            let (claims, other) = read(&text.replace("SUM", SUM), "a.csv").unwrap();
            let sums: Vec<_> = claims.checksums.iter().map(Checksum::to_string).collect();
            assert_eq!(
                (claims.records, claims.bytes, sums, other),
                (Some(1200), Some(3), vec![SUM.into()], None),
                "{text}"
            );
        }
    }

    #[test]
    fn the_output_of_checksum_tools_is_read() {
        let lines = ["SUM", "SUM  -", "SUM *./a (1).csv", "MD5 (a (1).csv) = SUM", "MD5(a (1).csv)= SUM"];
        for text in lines.into_iter().chain(["00000000000000000000000000000000  b.csv\nSUM  a (1).csv"]) {
            let (claims, other) = read(&text.replace("SUM", SUM), "a (1).csv").unwrap();
            assert_eq!((claims.checksums, other), (vec![Checksum::parse(SUM).unwrap()], None), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_checked_is_named() {
        for (text, cause) in [
            ("", "no record count"),
            ("1200", "no record count"),
            ("size=1.2 MB", "not a whole number"),
            (r#"{"rows": null, "bytes": 3}"#, "not a whole number"),
            ("records=", "not a whole number"),
            ("file,rows,bytes\na.csv,1", "not a whole number"),
            ("rows=1\nrecords=2", "contradicts"),
            ("md5=abc", "hex digits"),
            ("file,rows\nb,1\nc,2", "lists 2 files, but not a.csv"),
            ("{\"rows\": 1,}", "not valid JSON"),
        ] {
            let error = read(text, "a.csv").unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]
        #[test]
        fn a_count_is_never_invented(text in r#"(rows|file|md5|é|[-=:,;|\t\n"'()\[\]{}#* ]){0,30}"#) {
            proptest::prop_assert!(read(&text, "a.csv").is_err());
        }
    }
}
