//! Configuration values that must reach no log, topic or page.

use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// In the config file: `"text"`, `{ env = "NAME" }` or `{ file = "/path" }`.
///
/// It is read when it is used, so each service needs only its own secrets and a rotated file takes effect.
#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    Text(String),
    Env(String),
    File(String),
}

impl Secret {
    /// The error names the variable or the file, never the value.
    pub fn reveal(&self) -> std::io::Result<String> {
        let missing = |what: String| std::io::Error::other(format!("cannot read a secret from {what}"));
        match self {
            Secret::Text(text) => Ok(text.clone()),
            Secret::Env(name) => {
                std::env::var(name).map_err(|_| missing(format!("the variable {name}: it is not set")))
            }
            Secret::File(path) => std::fs::read_to_string(path)
                .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|error| missing(format!("{path}: {error}"))),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Forms)
    }
}

struct Forms;

impl<'de> Visitor<'de> for Forms {
    type Value = Secret;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a string, { env = "NAME" } or { file = "/path" }"#)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Secret, E> {
        Ok(Secret::Text(text.to_owned()))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Secret, E> {
        Ok(Secret::Text(number.to_string()))
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Secret, E> {
        Ok(Secret::Text(flag.to_string()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Secret, A::Error> {
        match (map.next_entry::<String, String>()?, map.next_key::<String>()?) {
            (Some((kind, name)), None) if kind == "env" => Ok(Secret::Env(name)),
            (Some((kind, path)), None) if kind == "file" => Ok(Secret::File(path)),
            _ => Err(A::Error::invalid_value(serde::de::Unexpected::Map, &self)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn parse(value: &str) -> Result<Secret, toml::de::Error> {
        toml::from_str::<BTreeMap<String, Secret>>(&format!("key = {value}")).map(|table| table["key"].clone())
    }

    #[test]
    fn is_read_from_text_or_the_environment_and_never_printed() {
        let secret = parse(r#""hunter2""#).unwrap();
        assert_eq!((secret.reveal().unwrap().as_str(), format!("{secret:?}").as_str()), ("hunter2", "<secret>"));
        assert_eq!(parse(r#"{ env = "CARGO_PKG_NAME" }"#).unwrap().reveal().unwrap(), "secret");
    }

    #[test]
    fn a_missing_source_is_named() {
        let error = parse(r#"{ file = "/no/such/file" }"#).unwrap().reveal().unwrap_err();
        assert!(error.to_string().contains("/no/such/file"));
        assert!(parse(r#"{ vault = "x" }"#).is_err());
    }
}
