//! The `[export]` section.

use std::path::PathBuf;

use anyhow::{Context, Result};
use reqwest::Url;
use secret::Secret;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Section")]
pub struct Config {
    /// A secret, because its user part can be one.
    url: Secret,
    pub(crate) login: Option<Login>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) index_prefix: String,
    pub(crate) install_template: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Login {
    Basic { username: String, password: Secret },
    ApiKey(Secret),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    url: Secret,
    username: Option<String>,
    password: Option<Secret>,
    api_key: Option<Secret>,
    ca_file: Option<PathBuf>,
    index_prefix: Option<String>,
    install_template: Option<bool>,
}

impl TryFrom<Section> for Config {
    type Error = anyhow::Error;

    fn try_from(section: Section) -> Result<Config> {
        let login = match (section.username, section.password, section.api_key) {
            (None, None, None) => None,
            (Some(username), Some(password), None) => Some(Login::Basic { username, password }),
            (None, None, Some(key)) => Some(Login::ApiKey(key)),
            _ => anyhow::bail!("give either `username` and `password`, or `api_key`"),
        };
        let index_prefix = section.index_prefix.unwrap_or_else(|| "aspire".into());
        let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        anyhow::ensure!(
            index_prefix.len() <= 200
                && index_prefix.starts_with(plain)
                && index_prefix.chars().all(|letter| plain(letter) || "._-".contains(letter)),
            "`index_prefix` is 1 to 200 lower-case letters, digits, dots, underscores and hyphens, and begins with a \
             letter or digit"
        );
        let install_template = section.install_template.unwrap_or(true);
        let config = Config { url: section.url, login, ca_file: section.ca_file, index_prefix, install_template };
        // A variable or a file need exist only where the export runs.
        if matches!(config.url, Secret::Text(_)) {
            config.url(&[])?;
        }
        Ok(config)
    }
}

impl Config {
    pub(crate) fn url(&self, path: &[&str]) -> Result<Url> {
        let url = Url::parse(&self.url.reveal()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.context("`url` must be an http:// or https:// URL")?;
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        toml::from_str(text).map_err(|error: toml::de::Error| error.message().to_owned())
    }

    #[test]
    fn a_call_is_joined_to_the_base_with_or_without_its_slash() {
        for base in ["https://search/logs", "https://search/logs/"] {
            let config = parse(&format!("url = '{base}'")).unwrap();
            assert_eq!(config.url(&["_bulk"]).unwrap().as_str(), "https://search/logs/_bulk");
        }
    }

    #[test]
    fn a_mistake_is_named_without_quoting_a_secret() {
        for (text, named) in [
            ("url = 'me:hunter2@search:9200'", "http://"),
            ("url = 'http://search'\npassword = 'hunter2'", "username"),
            ("url = 'http://search'\nusername = 'me'\npassword = 'hunter2'\napi_key = 'hunter2'", "either"),
            ("url = 'http://search'\nindex_prefix = 'Aspire'", "lower-case"),
            ("url = 'http://search'\nindex_prefix = 'a*'", "lower-case"),
            ("url = 'http://search'\nindex_prefix = ''", "lower-case"),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.contains(named) && !message.contains("hunter2"), "{message}");
        }
    }
}
