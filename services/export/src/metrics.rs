//! What the export says of itself.

use anyhow::Result;
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};

pub struct Metrics {
    pub stored: IntCounter,
    pub reduced: IntCounter,
    pub rejected: IntCounter,
    pub unreadable: IntCounter,
    pub failing: IntGauge,
    pub lag: IntGauge,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Result<Metrics> {
        let records = Opts::new("aspire_export_records_total", "Records read, by what became of them.");
        let records = IntCounterVec::new(records, &["result"])?;
        let failing = IntGauge::new("aspire_export_failing", "1 while the export cannot read or write.")?;
        let lag = IntGauge::new("aspire_export_lag", "Offsets on the bus that were unread at the last read.")?;
        registry.register(Box::new(records.clone()))?;
        registry.register(Box::new(failing.clone()))?;
        registry.register(Box::new(lag.clone()))?;
        let [stored, reduced, rejected, unreadable] =
            ["stored", "reduced", "rejected", "unreadable"].map(|result| records.with_label_values(&[result]));
        Ok(Metrics { stored, reduced, rejected, unreadable, failing, lag })
    }
}
