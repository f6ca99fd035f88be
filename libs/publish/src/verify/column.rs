//! One field of a Frictionless Table Schema, and the check of a cell against it.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};
use events::Id;
use foldhash::HashSet;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use super::value::{Kind, Value};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    name: String,
    r#type: Option<String>,
    format: Option<String>,
    #[serde(default)]
    constraints: Constraints,
    missing_values: Option<Vec<String>>,
    true_values: Option<Vec<String>>,
    false_values: Option<Vec<String>>,
    decimal_char: Option<String>,
    group_char: Option<String>,
    bare_number: Option<bool>,
    #[serde(default)]
    categories: Vec<Json>,
}

/// A misspelt constraint would otherwise pass every row.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Constraints {
    required: bool,
    unique: bool,
    min_length: usize,
    max_length: Option<usize>,
    minimum: Option<Json>,
    maximum: Option<Json>,
    exclusive_minimum: Option<Json>,
    exclusive_maximum: Option<Json>,
    pattern: Option<String>,
    r#enum: Option<Vec<Json>>,
}

/// A test of a cell, and what to say when it fails.
enum Rule {
    Length(usize, usize),
    Pattern(Regex),
    Bound(Value, fn(Ordering) -> bool),
    Texts(HashSet<String>),
    Values(Vec<Value>),
}

pub struct Column {
    pub name: String,
    pub required: bool,
    pub unique: bool,
    missing: Vec<String>,
    kind: Kind,
    wrong_kind: String,
    rules: Vec<(Rule, String)>,
}

impl Column {
    pub fn new(field: Field, missing: &[String]) -> Result<Column> {
        let name = field.name.clone();
        Column::compile(field, missing).with_context(|| format!("field {name}"))
    }

    fn compile(field: Field, missing: &[String]) -> Result<Column> {
        let (limits, mut rules) = (field.constraints, Vec::new());
        let format = field.format.filter(|format| format != "default");
        let type_name = field.r#type.unwrap_or_else(|| "string".to_owned());
        let pattern = format.as_ref().filter(|format| format.contains('%'));
        let pattern = pattern.map(|format| format.trim_start_matches("fmt:").to_owned());
        let spelt = |usual| format!("is not a {type_name} like {}", pattern.as_deref().unwrap_or(usual));
        let words = |given: Option<_>, usual: [&str; 4]| given.unwrap_or_else(|| usual.map(String::from).to_vec());
        let (kind, wrong_kind) = match (&*type_name, format.as_deref().filter(|_| pattern.is_none())) {
            ("string" | "any", None) => (Kind::Text, String::new()),
            ("string", Some(format @ ("email" | "uri" | "uuid"))) => {
                let shape = match format {
                    "email" => r"^[^@\s]+@[^@\s]+\.[^@\s]+$",
                    "uri" => r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$",
                    _ => r"^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$",
                };
                rules.push((Rule::Pattern(Regex::new(shape)?), format!("is not in the format {format}")));
                (Kind::Text, String::new())
            }
            ("number" | "integer" | "year", None) => {
                let (whole, bare) = (type_name != "number", field.bare_number.unwrap_or(true));
                let decimal = field.decimal_char.filter(|mark| mark != ".");
                let cause = match whole {
                    true => "is not a whole number (the schema's groupChar allows thousands separators)",
                    false => "is not a number (the schema's decimalChar and groupChar allow other marks)",
                };
                (Kind::Number { whole, decimal, group: field.group_char, bare }, cause.to_owned())
            }
            ("boolean", None) => {
                let no = words(field.false_values, ["false", "False", "FALSE", "0"]);
                let yes = words(field.true_values, ["true", "True", "TRUE", "1"]);
                let cause = format!("is not a boolean ({}; {})", yes.join(", "), no.join(", "));
                (Kind::Boolean([no, yes]), cause)
            }
            ("date", None) => (Kind::Date(pattern.clone()), spelt("%Y-%m-%d")),
            ("time", None) => (Kind::Time(pattern.clone()), spelt("%H:%M:%S")),
            ("datetime", None) => (Kind::DateTime(pattern.clone()), spelt("%Y-%m-%dT%H:%M:%S")),
            (_, Some(format)) => bail!("the format {format} cannot be checked; for dates, give one such as %d/%m/%Y"),
            _ => bail!(
                "the type {type_name} cannot be checked; use string, integer, number, boolean, date, time, datetime, \
                 year or any"
            ),
        };
        let text_of = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
        let value_of = |json: &Json| {
            // A constraint may be written in the field's own format, or in the standard one.
            let own = json.as_str().and_then(|text| kind.read(text));
            let value = own.or_else(|| kind.standard().read(&text_of(json))).filter(|value| *value != Value::Text);
            value.with_context(|| format!("the constraint {json} does not suit the type {type_name}"))
        };
        let (shortest, longest) = (limits.min_length, limits.max_length);
        if shortest > 0 {
            rules.push((Rule::Length(shortest, usize::MAX), format!("is shorter than {shortest} characters")));
        }
        rules.extend(longest.map(|most| (Rule::Length(0, most), format!("is longer than {most} characters"))));
        if let Some(pattern) = limits.pattern {
            rules.push((Rule::Pattern(Regex::new(&format!("^(?:{pattern})$"))?), format!("does not match {pattern}")));
        }
        for (bound, holds, cause) in [
            (limits.minimum, Ordering::is_ge as fn(_) -> _, "is below the minimum"),
            (limits.maximum, Ordering::is_le, "is above the maximum"),
            (limits.exclusive_minimum, Ordering::is_gt, "is not above"),
            (limits.exclusive_maximum, Ordering::is_lt, "is not below"),
        ] {
            if let Some(bound) = bound {
                rules.push((Rule::Bound(value_of(&bound)?, holds), format!("{cause} {}", text_of(&bound))));
            }
        }
        let categories: Vec<_> = field.categories.iter().map(|one| one.get("value").unwrap_or(one).clone()).collect();
        if let Some(allowed) = limits.r#enum.or(Some(categories).filter(|all| !all.is_empty())) {
            let rule = match kind {
                Kind::Text => Rule::Texts(allowed.iter().map(text_of).collect()),
                _ => Rule::Values(allowed.iter().map(value_of).collect::<Result<_>>()?),
            };
            let shown: Vec<_> = allowed.iter().take(8).map(text_of).collect();
            let more = if allowed.len() > shown.len() { ", …" } else { "" };
            rules.push((rule, format!("is not one of {}{more}", shown.join(", "))));
        }
        let missing = field.missing_values.unwrap_or_else(|| missing.to_vec());
        Ok(Column {
            name: field.name,
            required: limits.required,
            unique: limits.unique,
            missing,
            kind,
            wrong_kind,
            rules,
        })
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        self.missing.iter().any(|missing| missing == cell)
    }

    /// The error completes a sentence that starts with the cell.
    pub fn check(&self, cell: &str) -> Result<(), &str> {
        if self.is_missing(cell) {
            return if self.required { Err("is missing, but required") } else { Ok(()) };
        }
        let value = self.kind.read(cell).ok_or(&*self.wrong_kind)?;
        let holds = |rule: &Rule| match rule {
            Rule::Length(0, most) if cell.len() <= *most => true,
            Rule::Length(least, most) => (*least..=*most).contains(&cell.chars().count()),
            Rule::Pattern(pattern) => pattern.is_match(cell),
            Rule::Bound(bound, holds) => value.partial_cmp(bound).is_some_and(holds),
            Rule::Texts(allowed) => allowed.contains(cell),
            Rule::Values(allowed) => allowed.contains(&value),
        };
        self.rules.iter().find(|(rule, _)| !holds(rule)).map_or(Ok(()), |(_, cause)| Err(cause))
    }

    /// Adds a cell to a key, so that `7` and `007` are one integer.
    pub fn extend_key(&self, key: Id, cell: &str) -> Id {
        match self.kind.read(cell) {
            Some(Value::Whole(number)) => key.and(number.to_le_bytes()),
            // Longer numbers could differ beyond a float's precision.
            Some(Value::Real(number)) if cell.len() <= 15 => key.and(number.to_le_bytes()),
            _ => key.and(cell),
        }
    }
}
