//! A Frictionless Table Schema, and the check of rows against it.

use anyhow::{Context, Result, ensure};
use csv::ByteRecord;
use events::Id;
use foldhash::HashSet;
use serde::Deserialize;

use super::column::{Column, Field};
use super::plain_key;
use super::table::extent;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    fields: Vec<Field>,
    missing_values: Option<Vec<String>>,
    primary_key: Option<Names>,
    #[serde(default)]
    unique_keys: Vec<Names>,
    #[serde(default)]
    foreign_keys: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
}

pub struct Schema {
    columns: Vec<Column>,
    /// Sets of columns whose values may not repeat.
    keys: Vec<Vec<usize>>,
    pub has_foreign_keys: bool,
}

/// Why a row is rejected.
pub struct Fault<'a> {
    /// The column's name and the cell's place, unless the row as a whole is at fault.
    pub cell: Option<(&'a str, usize)>,
    pub cause: &'a str,
}

impl Schema {
    pub fn parse(text: &str) -> Result<Schema> {
        let document: Document = serde_json::from_str(text)?;
        ensure!(!document.fields.is_empty(), "it has no fields");
        let missing = document.missing_values.unwrap_or_else(|| vec![String::new()]);
        let mut columns: Vec<_> =
            document.fields.into_iter().map(|field| Column::new(field, &missing)).collect::<Result<_>>()?;
        let place = |name: &String| {
            columns
                .iter()
                .position(|column| column.name == *name)
                .with_context(|| format!("the key {name} is no field"))
        };
        let places = |names: &Names| match names {
            Names::One(name) => Ok(vec![place(name)?]),
            Names::Many(names) => names.iter().map(place).collect(),
        };
        let primary = document.primary_key.as_ref().map(places).transpose()?;
        let mut keys: Vec<_> = document.unique_keys.iter().map(places).collect::<Result<_>>()?;
        primary.iter().flatten().for_each(|&at| columns[at].required = true);
        keys.extend(primary.into_iter().chain((0..columns.len()).filter(|&at| columns[at].unique).map(|at| vec![at])));
        keys.retain(|key| !key.is_empty());
        keys.sort();
        keys.dedup();
        Ok(Schema { columns, keys, has_foreign_keys: !document.foreign_keys.is_empty() })
    }

    /// Where each column is in `header`. An exact name wins over one that differs in case or punctuation.
    pub fn find(&self, header: &ByteRecord) -> Vec<Option<usize>> {
        let names: Vec<_> = header.iter().map(String::from_utf8_lossy).collect();
        let plain: Vec<_> = names.iter().map(|name| plain_key(name)).collect();
        let place = |column: &Column| {
            let exact = names.iter().position(|name| name.trim() == column.name);
            let wanted = plain_key(&column.name);
            let is_free = |at: usize| self.columns.iter().all(|other| other.name != names[at].trim());
            exact.or_else(|| (0..names.len()).find(|&at| plain[at] == wanted && !wanted.is_empty() && is_free(at)))
        };
        self.columns.iter().map(place).collect()
    }

    /// Also returns the header's names that the schema lacks. Without a header, columns are in the schema's order.
    pub fn checker(&self, header: Option<&ByteRecord>) -> Result<(Checker<'_>, Vec<String>)> {
        let found = header.map_or_else(|| (0..self.columns.len()).map(Some).collect(), |header| self.find(header));
        let absent = self.columns.iter().zip(&found).filter(|(_, at)| at.is_none());
        let absent: Vec<_> = absent.map(|(column, _)| &*column.name).collect();
        let hint = if absent.len() == found.len() { " (use --no-header if the file has none)" } else { "" };
        ensure!(absent.is_empty(), "the header lacks {}{hint}", absent.join(", "));
        let places: Vec<_> = found.into_iter().flatten().collect();
        let others = header.into_iter().flatten().enumerate().filter(|(at, _)| !places.contains(at));
        let others = others.map(|(_, name)| String::from_utf8_lossy(name).trim().to_owned());
        let others = others.filter(|name| !name.is_empty()).collect();
        let width = header.map_or(places.len(), extent);
        Ok((Checker { schema: self, places, width, seen: vec![HashSet::default(); self.keys.len()] }, others))
    }
}

pub struct Checker<'a> {
    schema: &'a Schema,
    places: Vec<usize>,
    width: usize,
    seen: Vec<HashSet<Id>>,
}

impl<'a> Checker<'a> {
    /// The first fault of a row.
    pub fn check(&mut self, row: &ByteRecord) -> Result<(), Fault<'a>> {
        let whole_row = |cause| Fault { cell: None, cause };
        if row.len() < self.width {
            return Err(whole_row("has too few fields"));
        }
        if row.len() > self.width && extent(row) > self.width {
            return Err(whole_row("has too many fields"));
        }
        // One pass over the row is much faster than one for each cell.
        let not_text = || whole_row("is not UTF-8 (name the file's character set with --encoding)");
        let text = str::from_utf8(row.as_slice()).map_err(|_| not_text())?;
        let cell = |at| row.range(at).and_then(|range| text.get(range)).map(str::trim_ascii).ok_or_else(not_text);
        let columns = &self.schema.columns;
        for (column, &at) in columns.iter().zip(&self.places) {
            column.check(cell(at)?).map_err(|cause| Fault { cell: Some((&column.name, at)), cause })?;
        }
        'keys: for (key, seen) in self.schema.keys.iter().zip(&mut self.seen) {
            let mut id = Id::default();
            for &part in key {
                let value = cell(self.places[part])?;
                if columns[part].is_missing(value) {
                    continue 'keys;
                }
                id = columns[part].extend_key(id, value);
            }
            if !seen.insert(id) {
                let cell = Some((&*columns[key[0]].name, self.places[key[0]]));
                return Err(Fault { cell, cause: "repeats the key of an earlier row" });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(field: &str) -> Result<Schema> {
        Schema::parse(&format!(r#"{{"fields": [{{"name": "x", {field}}}]}}"#))
    }

    #[test]
    fn each_type_and_constraint_takes_and_rejects_the_right_cells() {
        for (field, good, bad) in [
            (r#""type": "integer""#, "0|-5|+7| 12 |", "1.0|1e3|x|1,000"),
            (r#""type": "integer", "groupChar": ",", "constraints": {"maximum": 1000}"#, "1,000", "1,001"),
            (r#""type": "integer", "constraints": {"maximum": 9007199254740992}"#, "1", "9007199254740993"),
            (
                r#""type": "number", "constraints": {"minimum": 0, "exclusiveMaximum": 10}"#,
                "0|9.99|1e0",
                "-1|10|NaN|1,5",
            ),
            (r#""type": "number", "decimalChar": ",", "constraints": {"maximum": 1.5}"#, "1,5", "1,6|1.2"),
            (r#""type": "number", "bareNumber": false, "constraints": {"minimum": 0}"#, "£5.20|95%", "-£5|£-5|£"),
            (r#""type": "boolean""#, "true|FALSE|1", "yes|2"),
            (r#""type": "boolean", "trueValues": ["Y"], "constraints": {"enum": [true]}"#, "Y", "true|false"),
            (r#""type": "date""#, "2024-02-29", "2023-02-29|20240229|29/02/2024|2024-02-29T00:00"),
            (
                r#""type": "date", "format": "%d/%m/%Y", "constraints": {"minimum": "2024-02-01"}"#,
                "01/02/2024",
                "02/01/2024",
            ),
            (r#""type": "time", "constraints": {"maximum": "12:00:00"}"#, "09:30:00", "12:00:01|25:00:00|09"),
            (
                r#""type": "datetime", "constraints": {"maximum": "2024-01-01T00:00:00Z"}"#,
                "2024-01-01T01:00:00+01:00|2023-12-31 23:00:00",
                "2024-01-01T00:00:01Z|2023-01-01",
            ),
            (r#""constraints": {"required": true, "minLength": 2, "maxLength": 3}"#, "ab|ééé", "| |é|abcd"),
            (r#""constraints": {"enum": ["GB", "IE"]}"#, "GB|", "gb|FR"),
            (r#""constraints": {"pattern": "a|b\\d"}"#, "a|b1", "ab|b12"),
            (r#""type": "string", "format": "email""#, "a@b.example", "a@b|a b@c.d"),
            (r#""type": "integer", "missingValues": ["NULL"]"#, "NULL", ""),
            (r#""type": "integer", "constraints": {"unique": true}"#, "7|8||", "007"),
        ] {
            let schema = schema(field).unwrap();
            let (mut checker, _) = schema.checker(None).unwrap();
            for (cells, expected) in [(good, true), (bad, false)] {
                for cell in cells.split('|') {
                    assert_eq!(checker.check(&vec![cell].into()).is_ok(), expected, "{cell:?} as {field}");
                }
            }
        }
    }

    #[test]
    fn a_rule_that_would_not_be_checked_is_refused() {
        for (field, cause) in [
            (r#""type": "geopoint""#, "geopoint"),
            (r#""type": "date", "format": "any""#, "%d/%m/%Y"),
            (r#""constraints": {"maxlength": 3}"#, "maxLength"),
            (r#""constraints": {"minimum": 3}"#, "does not suit"),
            (r#""constraints": {"pattern": "("}"#, "unclosed"),
        ] {
            let error = format!("{:#}", schema(field).err().unwrap());
            assert!(error.contains(cause), "{error}");
        }
    }
}
