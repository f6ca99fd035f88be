//! What a sender says about a file, in a control file or a trailer record.

use anyhow::{Context, Result, bail, ensure};

use super::checksum::Checksum;
use super::plain_key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    File,
    Records,
    Bytes,
    Checksum,
    Charset,
    /// Says where the file came from, and is copied to the event.
    Label(&'static str),
}

impl Key {
    pub fn parse(text: &str) -> Option<Key> {
        const FILLERS: [&str; 10] = ["total", "expected", "data", "file", "number", "num", "no", "of", "in", "unique"];
        let key = plain_key(text);
        if matches!(&*key, "file" | "datafile" | "path" | "filepath") {
            return Some(Key::File);
        }
        let mut word = &*key;
        while let Some(rest) = FILLERS.iter().find_map(|filler| word.strip_prefix(filler)) {
            word = rest;
        }
        Some(match word {
            "name" => Key::File,
            "records" | "recordcount" | "reccount" | "reccnt" | "rows" | "rowcount" | "rowcnt" | "recordsrows"
            | "count" => Key::Records,
            "size" | "bytes" | "sizebytes" | "sizeinbytes" | "bytecount" | "bytesize" => Key::Bytes,
            "checksum" | "hash" | "digest" | "crc" | "crc32" => Key::Checksum,
            "charset" | "characterset" | "encoding" => Key::Charset,
            "created" | "createdat" | "creationdate" | "dateofcreation" => Key::Label("created"),
            "creator" | "createdby" | "author" => Key::Label("creator"),
            "source" | "sourceid" | "sourceidentifier" => Key::Label("source_id"),
            "sourcetype" => Key::Label("source_type"),
            _ => {
                let algorithm = ["checksum", "hash", "sum"].iter().fold(word.to_owned(), |key, w| key.replace(w, ""));
                let known = matches!(&*algorithm, "md5" | "sha1" | "sha224" | "sha256" | "sha384" | "sha512");
                return known.then_some(Key::Checksum);
            }
        })
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Claims {
    pub records: Option<u64>,
    pub bytes: Option<u64>,
    pub checksums: Vec<Checksum>,
    pub charset: Option<String>,
    pub labels: Vec<(&'static str, String)>,
    /// Shown to the user, so that a count under a name we do not know is not taken to have been checked.
    pub unused: Vec<String>,
}

impl Claims {
    pub fn add(&mut self, key: &str, value: &str) -> Result<()> {
        let count = |earlier: Option<u64>| {
            let count = whole_number(value).with_context(|| format!("{key} is {value:?}, not a whole number"))?;
            ensure!(earlier.is_none_or(|earlier| earlier == count), "{key} contradicts an earlier entry");
            Ok(Some(count))
        };
        match Key::parse(key) {
            Some(Key::Records) => self.records = count(self.records)?,
            Some(Key::Bytes) => self.bytes = count(self.bytes)?,
            Some(Key::Checksum) => self.checksums.push(Checksum::parse(value).with_context(|| {
                format!("{key} is {value:?}, not the hex digits of a CRC-32, MD5, SHA-1 or SHA-2 checksum")
            })?),
            Some(Key::Charset) => self.charset = Some(value.to_owned()).filter(|name| !name.is_empty()),
            Some(Key::Label(label)) => self.labels.push((label, value.to_owned())),
            Some(Key::File) => {}
            None => self.unused.push(key.to_owned()),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_none() && self.bytes.is_none() && self.checksums.is_empty()
    }

    /// Reads the fields of a trailer record after its marker. `count_field` counts the marker as field 1.
    pub fn of_trailer(fields: &[&str], count_field: Option<usize>) -> Result<Claims> {
        let (mut claims, mut numbers) = (Claims::default(), Vec::new());
        for (field, place) in fields.iter().zip(2..) {
            match field.split_once(['=', ':']).filter(|(key, _)| key.starts_with(char::is_alphabetic)) {
                _ if count_field == Some(place) => claims.add("record count", field)?,
                Some((key, value)) => claims.add(key.trim(), value.trim())?,
                None if field.len() >= 32 => claims.checksums.extend(Checksum::parse(field)),
                None => numbers.extend(whole_number(field)),
            }
        }
        match (claims.records, count_field, &numbers[..]) {
            (Some(_), ..) => {}
            (None, Some(place), _) => bail!("it has no field {place}"),
            (None, None, []) => ensure!(!claims.is_empty(), "it gives no record count, size or checksum"),
            (None, None, [count]) => claims.records = Some(*count),
            (None, None, _) => bail!("it holds several numbers; say which is the record count with --count-field"),
        }
        Ok(claims)
    }
}

/// A count has no fraction, so any mark before three digits separates thousands.
fn whole_number(text: &str) -> Option<u64> {
    let text = ["bytes", "records", "rows", "b"]
        .iter()
        .fold(text.to_lowercase(), |text, unit| text.strip_suffix(unit).unwrap_or(&text).trim_end().to_owned());
    let digits = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(&text);
    let groups: Vec<_> = digits.split([',', '.', ' ', '\'', '’', '_', '\u{a0}', '\u{202f}']).collect();
    let grouped = (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    (groups.len() == 1 || grouped).then(|| groups.concat().parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_as_people_write_them() {
        for text in ["1234", "0001234", "1,234", "1.234", "1 234", "1'234", "1234.0", "1.234,00", "1234 Bytes"] {
            assert_eq!(whole_number(text), Some(1234), "{text}");
        }
        for text in ["", "1.2", "1.2 kB", "1.23E+06", "-1", "12,34", "1234.567"] {
            assert_eq!(whole_number(text), None, "{text}");
        }
    }

    #[test]
    fn a_trailer_with_two_numbers_needs_its_count_named() {
        let fields = ["20270102", "15"];
        assert!(Claims::of_trailer(&fields, None).unwrap_err().to_string().contains("--count-field"));
        assert_eq!(Claims::of_trailer(&fields, Some(3)).unwrap().records, Some(15));
        assert!(Claims::of_trailer(&fields, Some(4)).is_err());
        assert_eq!(Claims::of_trailer(&["20270102", "ROWS=15"], None).unwrap().records, Some(15));
    }
}
