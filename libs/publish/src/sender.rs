//! Delivery that never fails or holds up the job.

use std::io::Write;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use events::Status;
use serde::Deserialize;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::Address;
use crate::outbox::{Outbox, Reply};

/// The rest of the promised five seconds is for starting up and writing to the outbox.
const PATIENCE: Duration = Duration::from_secs(4);
const DEFAULT_URL: &str = "http://127.0.0.1:7410";

/// Unlike `eprintln!`, survives a closed standard error.
pub fn warn(text: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("aspire: {text}\n").as_bytes());
}

/// Schedulers often set a variable to nothing in place of leaving it out.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn deadline() -> Instant {
    Instant::now() + PATIENCE
}

pub fn publish(event: &Status, dry_run: bool) -> bool {
    if dry_run { writeln!(std::io::stdout(), "{}", to_json(event)).is_ok() } else { deliver(event, deadline()) }
}

/// Sends the event and any that wait, or keeps it and warns. Returns whether the sidecar has it.
pub fn deliver(event: &Status, deadline: Instant) -> bool {
    let address = match variable("ASPIRE_URL").as_deref().unwrap_or(DEFAULT_URL).parse() {
        Ok(address) => address,
        Err(error) => {
            warn(format_args!("the event is lost, because ASPIRE_URL is wrong: {error}"));
            return false;
        }
    };
    let (outbox, body) = (Outbox::of_user(&address), to_json(event));
    let sidecar = Sidecar::at(address);
    let report = outbox.send(Some(body.as_bytes()), deadline, |body| sidecar.post(body, deadline));
    report.warnings.iter().for_each(warn);
    let (reason, kept) = match report.reply {
        Reply::Accepted => return true,
        Reply::Refused(reason) => {
            let kept = outbox.set_aside(body.as_bytes(), &reason);
            (reason, kept.map(|file| format!("is kept as {}, and will not be sent again", file.display())))
        }
        Reply::Forbidden(reason) | Reply::Unavailable(reason) => {
            let kept = outbox.keep(body.as_bytes()).map(|dropped| match dropped {
                0 => format!("waits in {}", outbox.folder().display()),
                _ => format!("waits in {}, which is full: {dropped} older dropped", outbox.folder().display()),
            });
            (reason, kept)
        }
    };
    let fate = kept.unwrap_or_else(|error| {
        format!("is lost, because {} cannot be used ({error}); set ASPIRE_OUTBOX", outbox.folder().display())
    });
    let Status { name, status, .. } = event;
    warn(format_args!("{name} {status} was not delivered to {} ({reason}). The event {fate}", sidecar.address));
    false
}

/// Without the absent fields, and those that the sidecar fills.
fn to_json(event: &Status) -> String {
    let mut json = serde_json::json!(event);
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|key, value| !value.is_null() && key != "received_at" && key != "historical");
    }
    json.to_string()
}

#[derive(Clone)]
struct Sidecar {
    address: Address,
    agent: ureq::Agent,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    accepted: Option<u64>,
    warnings: Vec<String>,
    error: String,
}

impl Sidecar {
    /// `ureq` loads TLS roots on first use. `reqwest` always does, which alone takes longer than `emit` may.
    fn at(address: Address) -> Self {
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder().tls_config(tls.build()).http_status_as_error(false);
        Sidecar { address, agent: config.proxy(None).max_redirects(0).build().new_agent() }
    }

    /// The request has its own thread, so that one deadline covers the name look-up, TLS and a trickling reply.
    fn post(&self, body: Vec<u8>, deadline: Instant) -> Reply {
        let (sidecar, (done, reply)) = (self.clone(), mpsc::channel());
        let request = move || sidecar.request(&body).unwrap_or_else(|error| Reply::Unavailable(error.to_string()));
        if let Err(error) = thread::Builder::new().spawn(move || done.send(request())) {
            return Reply::Unavailable(error.to_string());
        }
        let left = deadline.saturating_duration_since(Instant::now());
        reply.recv_timeout(left).unwrap_or_else(|_| Reply::Unavailable("no answer in time".to_owned()))
    }

    fn request(&self, body: &[u8]) -> Result<Reply, ureq::Error> {
        let mut request = self.agent.post(format!("{}/v1/events", self.address)).content_type("application/json");
        if let Some(token) = variable("ASPIRE_TOKEN") {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut response = request.send(body)?;
        let answer: Answer = serde_json::from_slice(&response.body_mut().read_to_vec()?).unwrap_or_default();
        answer.warnings.iter().for_each(warn);
        let reason = format!("{}: {}", response.status(), answer.error).trim_end_matches([':', ' ']).to_owned();
        // A reply without the sidecar's fields comes from a proxy or another server, and is no verdict on the events.
        Ok(match response.status().as_u16() {
            200 | 202 if answer.accepted.is_some() => Reply::Accepted,
            200..300 => Reply::Unavailable("the reply is not a sidecar's".to_owned()),
            400 if !answer.error.is_empty() => Reply::Refused(reason),
            403 => Reply::Forbidden(reason),
            413 => Reply::Refused(reason),
            _ => Reply::Unavailable(reason),
        })
    }
}
