//! A JSON value that borrows its text from the input and keeps repeated keys.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Index;

use events::{Text, format_text};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::keys::parse_number;
use crate::report::excerpt;

pub(crate) type Entry<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    /// Apart from floats, so that a long id keeps its digits.
    Whole(i128),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    #[serde(serialize_with = "as_map")]
    Object(Vec<Entry<'a>>),
}

fn as_map<S: Serializer>(entries: &[Entry], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(entries.iter().map(|(key, value)| (key, value)))
}

thread_local! {
    /// How many more values the one being parsed may hold. serde_json's stream reader takes no seed to carry this.
    static ROOM: Cell<usize> = const { Cell::new(0) };
}

fn take_room<E: Error>() -> Result<(), E> {
    let left = ROOM.get().checked_sub(1).ok_or_else(|| E::custom("too many values"))?;
    ROOM.set(left);
    Ok(())
}

impl<'a> Json<'a> {
    /// The value that `bytes` start with, and its length. One that holds over `most_values` gives a data error.
    pub fn parse(bytes: &'a [u8], most_values: usize) -> serde_json::Result<(Json<'a>, usize)> {
        ROOM.set(most_values);
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
        let value = values.next().expect("the caller has skipped the space before it")?;
        Ok((value, values.byte_offset()))
    }

    pub fn is_blank(&self) -> bool {
        match self {
            Json::Null => true,
            Json::Text(text) => text.trim_start().is_empty(),
            _ => false,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Json::Text(text) = self { Some(text.trim()).filter(|text| !text.is_empty()) } else { None }
    }

    /// A number that is not negative: tools write -1 for one that they do not know.
    pub fn as_count(&self) -> Option<f64> {
        if self.is_blank() { None } else { self.number().ok().filter(|number| *number >= 0.0) }
    }

    pub fn items(&self) -> &[Json<'a>] {
        if let Json::List(items) = self { items } else { &[] }
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        if let Json::Object(entries) = self { entries } else { &[] }
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Json::Object(_))
    }

    /// This value, or the other if this is blank.
    pub fn or<'s>(&'s self, other: &'s Json<'a>) -> &'s Json<'a> {
        if self.is_blank() { other } else { self }
    }

    /// Text without the space around it, or a number as it is printed.
    pub fn text(&self) -> Result<Cow<'_, str>, String> {
        match self {
            Json::Text(text) => Ok(text.trim().into()),
            Json::Whole(number) => Ok(number.to_string().into()),
            Json::Float(number) => Ok(number.to_string().into()),
            other => Err(other.is_not("text")),
        }
    }

    pub fn number(&self) -> Result<f64, String> {
        match self {
            Json::Whole(number) => Ok(*number as f64),
            Json::Float(number) => Ok(*number),
            Json::Text(text) => parse_number(text),
            other => Err(other.is_not("a number")),
        }
    }

    /// One name or a list of them.
    pub fn names(&self) -> Result<Vec<Text>, String> {
        let items = if let Json::List(items) = self { items } else { std::slice::from_ref(self) };
        items.iter().filter(|item| !item.is_blank()).map(|item| item.text().map(Text::from)).collect()
    }

    /// Any value as the text of a label.
    pub fn label(&self) -> Text {
        match self {
            Json::Text(text) => text.trim().into(),
            other => format_text!("{other}"),
        }
    }

    pub fn is_not(&self, expected: &str) -> String {
        format!("{} is not {expected}", excerpt(&self.to_string()))
    }
}

/// The value of a key, or null.
impl<'a> Index<&str> for Json<'a> {
    type Output = Json<'a>;
    fn index(&self, wanted: &str) -> &Json<'a> {
        self.entries().iter().find(|(key, _)| key == wanted).map_or(&Json::Null, |(_, value)| value)
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl<'de> Deserialize<'de> for Json<'de> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Any)
    }
}

/// `Cow` by itself always copies.
#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

struct Any;

impl<'de> Visitor<'de> for Any {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'de>, E> {
        Ok(Json::Whole(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'de>, E> {
        Ok(Json::Whole(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        Ok(Json::Float(value))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            take_room()?;
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json<'de>, A::Error> {
        let mut entries = Vec::new();
        while let Some((Borrowed(key), value)) = map.next_entry()? {
            take_room()?;
            entries.push((key, value));
        }
        Ok(Json::Object(entries))
    }
}
