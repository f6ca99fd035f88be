//! Where a sidecar listens.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A sidecar's URL in one spelling, which the Python client shares: lower-case host, explicit port, no final slash.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Address(String);

impl Address {
    pub fn folder_name(&self) -> String {
        utf8_percent_encode(&self.0, ESCAPED).to_string()
    }
}

impl FromStr for Address {
    /// Never repeats the text, which may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a URL such as http://127.0.0.1:7410, with no user, password or query";
        let url = Url::parse(text).map_err(|_| EXPECTED)?;
        let bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        match (url.scheme(), url.host_str(), url.port_or_known_default()) {
            (scheme @ ("http" | "https"), Some(host), Some(port)) if bare => {
                let path = url.path().trim_end_matches('/').trim_end_matches("/v1/events");
                Ok(Address(format!("{scheme}://{host}:{port}{path}")))
            }
            _ => Err(EXPECTED),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_url_share_a_folder() {
        for text in ["https://Bus.example/a", "HTTPS://bus.example:443/a/", "https://bus.example/a/v1/events"] {
            assert_eq!(text.parse::<Address>().unwrap().folder_name(), "https%3A%2F%2Fbus.example%3A443%2Fa");
        }
    }

    #[test]
    fn a_url_that_could_hold_a_secret_is_refused() {
        for text in ["http://me:pw@host", "http://host/?token=x", "localhost:7410", "ftp://host"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
