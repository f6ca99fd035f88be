//! Sends on what publishers left in their outbox while this sidecar was away.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use publish::Address;
use publish::outbox::{Outbox, Reply};
use service::{Context, Task};

use crate::intake::{Intake, Refusal};

const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// Publishers cannot send what waits during a sweep, and a stop waits for it.
const SWEEP_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The publishers' `ASPIRE_OUTBOX`, if it is not this process's.
    path: Option<PathBuf>,
    /// What publishers call this sidecar. Events that were meant for another URL may belong to another environment.
    urls: Vec<Address>,
}

impl Config {
    /// Adds the URLs of the sidecar's own listener. An outbox's events come with no token, so this is only for a
    /// listener that asks publishers for none.
    pub fn add_listener(&mut self, address: SocketAddr) {
        let (ip, port) = (address.ip(), address.port());
        let mut hosts = vec![address.to_string()];
        if ip.is_unspecified() {
            hosts.push(format!("127.0.0.1:{port}"));
        }
        if ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST {
            hosts.push(format!("localhost:{port}"));
        }
        let urls = hosts.iter().flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}")));
        self.urls.extend(urls.filter_map(|url| url.parse().ok()));
    }
}

pub fn start(config: Config, intake: Intake, context: &Context) -> Result<Task> {
    let open = |url| config.path.as_ref().map_or_else(|| Outbox::of_user(&url), |root| Outbox::under(root, &url));
    let mut outboxes: Vec<_> = config.urls.into_iter().map(|url| (open(url), Vec::new())).collect();
    let stop = context.stop.clone();
    Ok(Box::pin(async move {
        loop {
            let deadline = Instant::now() + SWEEP_FOR;
            let intake = intake.clone();
            let sweep_all = move || {
                outboxes.iter_mut().for_each(|(outbox, warned)| sweep(outbox, &intake, deadline, warned));
                outboxes
            };
            outboxes = tokio::task::spawn_blocking(sweep_all).await?;
            if stop.run_until_cancelled(tokio::time::sleep(SWEEP_EVERY)).await.is_none() {
                return Ok(());
            }
        }
    }))
}

/// `warned` is what the last sweep said, so that a lasting fault is logged once.
fn sweep(outbox: &Outbox, intake: &Intake, deadline: Instant, warned: &mut Vec<String>) {
    let report = outbox.send(None, deadline, |body| {
        let admitted = intake.admit(&body, &intake.options(), None);
        match admitted.and_then(|admitted| intake.spool_blocking(admitted.batch)) {
            Ok(()) => Reply::Accepted,
            Err(refusal @ (Refusal::SpoolFull | Refusal::Disk(_))) => Reply::Unavailable(refusal.to_string()),
            Err(refusal) => Reply::Refused(refusal.to_string()),
        }
    });
    if report.sent > 0 {
        tracing::info!("events taken from the outbox {}: {}", outbox.folder().display(), report.sent);
    }
    report.warnings.iter().filter(|warning| !warned.contains(warning)).for_each(|warning| tracing::warn!("{warning}"));
    *warned = report.warnings;
}
