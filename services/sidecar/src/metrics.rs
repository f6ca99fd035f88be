//! The sidecar's own health.

use anyhow::Result;
use prometheus::{
    Gauge, IntCounter, IntCounterVec, IntGauge, Registry, register_gauge_with_registry as gauge,
    register_int_counter_vec_with_registry as counters, register_int_counter_with_registry as counter,
    register_int_gauge_with_registry as int_gauge,
};

#[derive(Clone)]
pub struct Metrics {
    pub accepted: IntCounter,
    pub forwarded: IntCounter,
    pub refused: IntCounterVec,
    pub damaged: IntCounter,
    /// Also what the spool's limit is checked against.
    pub spool_bytes: IntGauge,
    pub spool_limit_bytes: IntGauge,
    pub oldest: Gauge,
}

impl Metrics {
    pub fn register(registry: &Registry) -> Result<Metrics> {
        let refused = counters!("aspire_sidecar_refused_total", "Requests refused, by reason.", &["reason"], registry)?;
        for reason in ["invalid", "forbidden", "too_large", "spool_full", "disk"] {
            refused.with_label_values(&[reason]);
        }
        Ok(Metrics {
            accepted: counter!("aspire_sidecar_accepted_events_total", "Events written to the spool.", registry)?,
            forwarded: counter!("aspire_sidecar_forwarded_events_total", "Events that the bus has taken.", registry)?,
            refused,
            damaged: counter!("aspire_spool_damaged_total", "Spooled batches that failed their checksum.", registry)?,
            spool_bytes: int_gauge!("aspire_spool_bytes", "Spooled events that the bus has not yet taken.", registry)?,
            spool_limit_bytes: int_gauge!("aspire_spool_limit_bytes", "Above this, events are refused.", registry)?,
            oldest: gauge!(
                "aspire_spool_oldest_timestamp_seconds",
                "When the oldest waiting event was spooled; 0 if there is none.",
                registry
            )?,
        })
    }
}
