//! The `[security]` section.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use events::Text;
use globset::{Glob, GlobBuilder};
use secret::Secret;
use serde::Deserialize;
use service::Access;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Security {
    pub token: Vec<Token>,
    /// What needs no token. When absent: everything on loopback while there are no tokens, and otherwise nothing.
    pub anonymous: Option<Vec<Access>>,
    /// Names, besides `localhost` and IP addresses, under which a listener is reached.
    pub hosts: Vec<String>,
    pub tls: Option<Tls>,
    request_timeout_s: NonZeroU16,
}

impl Default for Security {
    fn default() -> Self {
        let request_timeout_s = const { NonZeroU16::new(30).unwrap() };
        Security { token: Vec::new(), anonymous: None, hosts: Vec::new(), tls: None, request_timeout_s }
    }
}

impl Security {
    /// For a request's head to arrive, and again for its body.
    pub fn request_timeout(&self) -> Duration {
        Duration::from_secs(self.request_timeout_s.get().into())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The certificate, then any intermediate ones, in PEM.
    pub cert: PathBuf,
    pub key: PathBuf,
    /// The name on the certificate, by which commands reach the services.
    pub server_name: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenToken")]
pub struct Token {
    pub name: Text,
    pub secret: Secret,
    pub access: Access,
    pub squad: Option<Text>,
    /// Empty unless the token is for publishing.
    pub jobs: Vec<JobPattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenToken {
    name: Text,
    secret: Secret,
    access: Access,
    squad: Option<Text>,
    #[serde(default)]
    jobs: Vec<JobPattern>,
}

impl TryFrom<WrittenToken> for Token {
    type Error = String;

    fn try_from(WrittenToken { name, secret, access, squad, mut jobs }: WrittenToken) -> Result<Self, String> {
        if name.trim().is_empty() || squad.as_ref().is_some_and(|squad| squad.trim().is_empty()) {
            return Err("a token's name and squad cannot be empty".into());
        }
        match (access, &squad, jobs.is_empty()) {
            (Access::Publish, Some(_), true) => jobs.push(format!("{}[._/-]*", globset::escape(&name)).try_into()?),
            (Access::Publish, None, true) => {
                return Err(format!("the token {name} needs `squad`, or `jobs` if several squads share it"));
            }
            (Access::Publish, _, false) | (_, None, true) => {}
            _ => {
                return Err(format!(
                    "`squad` and `jobs` do not limit the token {name}: they are for access = \"publish\""
                ));
            }
        }
        Ok(Token { name, secret, access, squad, jobs })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct JobPattern(pub Glob);

impl TryFrom<String> for JobPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        GlobBuilder::new(&text).backslash_escape(false).build().map(JobPattern).map_err(|error| error.to_string())
    }
}
