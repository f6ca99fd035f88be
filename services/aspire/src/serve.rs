//! Starts services, and stops them on a signal or when one fails.

use std::time::Duration;

use anyhow::{Context as _, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use service::{Access, Context, Health, Running};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::http::Listener;

/// A broker that is away can hold up a stop for ever. Nothing is lost by leaving: a stop is never worse than a crash.
const STOP_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Sidecar,
    Stats,
    Trigger,
    Dashboard,
    Export,
}

impl Service {
    /// Those that run with no configuration.
    pub const ALL: &[Service] = &[Service::Sidecar, Service::Stats, Service::Trigger, Service::Dashboard];
    pub const COUNT: usize = Service::Export as usize + 1;

    pub fn name(self) -> &'static str {
        ["sidecar", "stats", "trigger", "dashboard", "export"][self as usize]
    }

    pub fn default_port(self) -> u16 {
        [7410, 7411, 7412, 7400, 7413][self as usize]
    }

    fn start(self, config: &Config, listener: &Listener, context: Context) -> Result<Running> {
        match self {
            Service::Sidecar => {
                let mut sidecar = config.sidecar.clone();
                if listener.policy.is_open_to(Access::Publish) {
                    sidecar.outbox.add_listener(listener.address);
                }
                sidecar::start(sidecar, context)
            }
            Service::Stats => stats::start(&config.stats, &config.job, context),
            Service::Trigger => trigger::start(&config.trigger, &config.refresh, &config.job, context),
            Service::Dashboard => dashboard::start(config.dashboard.with_jobs(&config.job), context),
            Service::Export => export::start(config.export.as_ref().context("add an [export] section")?, context),
        }
    }
}

pub fn run_all(config: Config) -> Result<()> {
    run_beside(&config, &config.services(), |_| Ok(()))
}

pub fn run(config: Config, services: &[Service]) -> Result<()> {
    run_beside(&config, services, |_| Ok(()))
}

/// `beside` is called on a thread of its own once the services listen, with their URLs in the order given. Its error
/// stops them; its end does not.
pub fn run_beside(
    config: &Config,
    services: &[Service],
    beside: impl FnOnce(Vec<String>) -> Result<()> + Send + 'static,
) -> Result<()> {
    allow_many_files();
    // Huge pages would add half to a small service's memory.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(serve(config, services, beside));
    runtime.shutdown_background();
    result
}

/// Under the usual soft limit of 1,024, idle connections could leave no descriptor for the spool or the broker.
fn allow_many_files() {
    let raised =
        getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    if let Err(error) = raised {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

async fn serve(
    config: &Config,
    services: &[Service],
    beside: impl FnOnce(Vec<String>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listeners = services.iter().map(|&service| Listener::bind(config, service)).collect::<Result<Vec<_>>>()?;
    let bus = config.bus()?;
    let (closing, mut tasks, mut urls) = (CancellationToken::new(), JoinSet::new(), Vec::new());
    for (&service, listener) in services.iter().zip(listeners) {
        let context = Context {
            bus: bus.clone(),
            data_dir: config.data_dir.clone(),
            time_zone: config.time_zone.clone(),
            metrics: prometheus::Registry::new(),
            health: Health::default(),
            stop: CancellationToken::new(),
        };
        let name = service.name();
        let Running { routes, task } =
            service.start(config, &listener, context.clone()).with_context(|| format!("cannot start {name}"))?;
        let scheme = if config.security.tls.is_some() { "https" } else { "http" };
        tracing::info!("{name} is listening on {scheme}://{}", listener.address);
        urls.push(config.url_of(listener.address));
        let stop = context.stop.clone().drop_guard();
        let served = listener.serve(routes, context, closing.clone());
        tasks.spawn(async move {
            let _stop_once_closed = stop;
            served.await
        });
        tasks.spawn(async move { task.await.with_context(|| format!("{name} has stopped")) });
    }
    let beside = service::blocking_task(move || beside(urls));
    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        Some(ended) = tasks.join_next() => ended?,
        Err(error) = beside => Err(error),
    };
    tracing::info!("stopping");
    closing.cancel();
    let ended = tokio::time::timeout(STOP_WITHIN, tasks.join_all()).await.unwrap_or_default();
    outcome.and(ended.into_iter().collect())
}
