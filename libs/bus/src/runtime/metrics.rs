//! The runtime's own health, labelled by service.

use anyhow::Result;
use prometheus::core::Collector;
use prometheus::{Gauge, Histogram, HistogramOpts, IntCounter, IntGauge, Opts, Registry};

pub struct Metrics {
    pub records: IntCounter,
    pub forwarded: IntCounter,
    pub dead_letters: IntCounter,
    pub failures: IntCounter,
    pub lag: IntGauge,
    pub clock: Gauge,
    pub timers_held: IntGauge,
    pub shards: IntGauge,
    pub owned_shards: IntGauge,
    pub commit_seconds: Histogram,
}

impl Metrics {
    pub fn register(service: &str, registry: &Registry) -> Result<Metrics> {
        fn add<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> Result<C> {
            let collector = made?;
            registry.register(Box::new(collector.clone()))?;
            Ok(collector)
        }
        let opts = |name: &str, help: &str| Opts::new(name, help).const_label("service", service);
        let counter = |name, help| add(registry, IntCounter::with_opts(opts(name, help)));
        let gauge = |name, help| add(registry, IntGauge::with_opts(opts(name, help)));
        let commits = HistogramOpts::from(opts("aspire_commit_seconds", "Time taken by a commit."));
        let clock = opts("aspire_clock_timestamp_seconds", "The time up to which the service has read its input.");
        Ok(Metrics {
            records: counter("aspire_records_total", "Input records committed.")?,
            forwarded: counter(
                "aspire_forwarded_records_total",
                "Records sent on to the replica that owns their job.",
            )?,
            dead_letters: counter("aspire_dead_letters_total", "Records set aside as unreadable.")?,
            failures: counter("aspire_bus_failures_total", "Times that the service went back to its last commit.")?,
            lag: gauge("aspire_lag_records", "Input offsets not yet read.")?,
            clock: add(registry, Gauge::with_opts(clock))?,
            timers_held: gauge("aspire_timers_held", "1 while timers wait for sidecars to drain after an outage.")?,
            shards: gauge("aspire_shards", "Shards that the service's replicas share.")?,
            owned_shards: gauge("aspire_owned_shards", "Shards that this replica has restored and is running.")?,
            commit_seconds: add(
                registry,
                Histogram::with_opts(commits.buckets(vec![0.005, 0.02, 0.1, 0.5, 2.0, 10.0])),
            )?,
        })
    }
}
