//! Decides who is calling, and whether they may.

use anyhow::{Context, Result, ensure};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use service::{Access, ApiError, Caller, Client};

use super::{forgery, squads};
use crate::config::{Security, Token};
use crate::serve::Service;

/// Nothing slows down guessing, so a token has to be beyond it.
const SHORTEST_TOKEN: usize = 16;
const LONGEST_USER: usize = 64;

pub struct Policy {
    service: Service,
    /// Only those that are of use here, so that each service needs only its own secrets.
    keys: Vec<(String, Caller)>,
    has_tokens: bool,
    anonymous: Vec<Access>,
    hosts: Vec<String>,
    on_loopback: bool,
}

impl Policy {
    pub fn new(security: &Security, service: Service, on_loopback: bool) -> Result<Policy> {
        let everyday = if service == Service::Sidecar { Access::Publish } else { Access::Read };
        let mut keys: Vec<(String, Caller)> = Vec::new();
        for token in security.token.iter().filter(|token| token.access.covers(everyday)) {
            let (secret, caller) = key_of(token, &security.token).with_context(|| format!("token {}", token.name))?;
            if let Some((_, other)) = keys.iter().find(|(other, _)| *other == secret) {
                anyhow::bail!("the tokens {} and {} have the same secret", other.name, token.name);
            }
            keys.push((secret, caller));
        }
        let has_tokens = !security.token.is_empty();
        // Were loopback open beside tokens, a squad could shed its limits by leaving its token out.
        let by_default = || Vec::from_iter((on_loopback && !has_tokens).then_some(Access::Operate));
        let anonymous = security.anonymous.clone().unwrap_or_else(by_default);
        Ok(Policy { service, keys, has_tokens, anonymous, hosts: security.hosts.clone(), on_loopback })
    }

    /// What an operator should know of a listener that others can reach.
    pub fn caution(&self, has_tls: bool) -> Option<&'static str> {
        if self.keys.is_empty() && self.anonymous.is_empty() {
            Some("serves only health and metrics: add a [[security.token]] for it")
        } else if self.on_loopback {
            None
        } else if self.anonymous.contains(&Access::Operate) {
            Some("takes anything from anyone who can reach it: remove \"operate\" from security.anonymous")
        } else {
            (!has_tls && !self.keys.is_empty())
                .then_some("takes tokens in the clear: set [security.tls], or put TLS in front")
        }
    }

    /// Whether this needs no token.
    pub fn is_open_to(&self, needed: Access) -> bool {
        self.anonymous.iter().any(|access| access.covers(needed))
    }

    /// Gives no caller for health and metrics, which need none.
    pub fn check(&self, request: &Parts) -> Result<Option<Caller>, ApiError> {
        let reads = request.method.is_safe();
        if reads && matches!(request.uri.path(), "/healthz" | "/readyz" | "/metrics") {
            return if self.on_loopback { forgery::check_host(request, &self.hosts).map(|()| None) } else { Ok(None) };
        }
        if !reads {
            forgery::check_origin(&request.headers, &self.hosts)?;
        }
        let needed = match self.service {
            Service::Sidecar => Access::Publish,
            _ if reads => Access::Read,
            _ => Access::Operate,
        };
        // With no tokens configured, one that a client sends out of habit is no mistake.
        let Some(credentials) = request.headers.get(AUTHORIZATION).filter(|_| self.has_tokens) else {
            if !self.is_open_to(needed) {
                return Err(self.unknown("a token is needed", needed));
            }
            if self.on_loopback || !self.hosts.is_empty() {
                forgery::check_host(request, &self.hosts)?;
            }
            return Ok(Some(Caller { access: needed, ..Caller::operator(self.stated_user(&request.headers)) }));
        };
        let caller = credentials.to_str().ok().and_then(|credentials| self.identify(credentials));
        let caller = caller.ok_or_else(|| self.unknown("the token is not known here", needed))?;
        if !caller.access.covers(needed) {
            let (name, has, needed) = (&caller.name, caller.access.as_str(), needed.as_str());
            let message = format!("the token {name} has {has} access, and this needs {needed}");
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        Ok(Some(caller.clone()))
    }

    fn unknown(&self, problem: &str, needed: Access) -> ApiError {
        let remedy = match self.keys.is_empty() {
            true => "none is configured, so add a [[security.token]]",
            false => "set ASPIRE_TOKEN, or send it as a bearer token or as the password",
        };
        ApiError::new(StatusCode::UNAUTHORIZED, format!("{problem} ({} access): {remedy}", needed.as_str()))
    }

    fn identify(&self, credentials: &str) -> Option<&Caller> {
        let (scheme, given) = credentials.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return self.holder_of(given.trim().as_bytes());
        }
        let pair = BASE64_STANDARD.decode(given.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        self.holder_of(pair.splitn(2, |&byte| byte == b':').nth(1)?)
    }

    fn holder_of(&self, given: &[u8]) -> Option<&Caller> {
        let is_given = |secret: &[u8]| secret.len() == given.len() && openssl::memcmp::eq(secret, given);
        self.keys.iter().find(|(secret, _)| is_given(secret.as_bytes())).map(|(_, caller)| caller)
    }

    /// Off loopback, a stranger's word would put any name in the record of commands.
    fn stated_user<'a>(&self, headers: &'a HeaderMap) -> &'a str {
        if !self.on_loopback || self.has_tokens {
            return "anonymous";
        }
        let user = headers.get(Client::USER_HEADER).and_then(|user| user.to_str().ok());
        user.filter(|user| (1..=LONGEST_USER).contains(&user.len())).unwrap_or("local")
    }
}

fn key_of(token: &Token, all: &[Token]) -> Result<(String, Caller)> {
    let secret = token.secret.reveal()?.trim().to_owned();
    ensure!(
        secret.len() >= SHORTEST_TOKEN && secret.bytes().all(|byte| byte.is_ascii_graphic()),
        "its secret must be {SHORTEST_TOKEN} or more ASCII characters with no spaces: make one with `openssl rand -hex 32`"
    );
    let jobs = (token.access == Access::Publish).then(|| squads::scope_of(token, all)).transpose()?;
    Ok((secret, Caller { name: token.name.clone(), squad: token.squad.clone(), access: token.access, jobs }))
}
