//! The loop that feeds the projection from the bus.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bus::{Fatal, Reader, Start};
use events::Time;
use jiff::SignedDuration;
use prometheus::{IntCounter, IntGauge};
use service::{Context, Pulse};

use crate::freshness::STATS_GRACE_S;
use crate::{Projection, Site};

const POLL: Duration = Duration::from_millis(200);
/// How long a batch may gather while the reader is behind.
const GATHER: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
const ASK_OF_STATS_EVERY: Duration = Duration::from_secs(5);
const EXPIRE_EVERY: Duration = Duration::from_secs(600);

pub(crate) struct Follower {
    projection: Projection,
    retention: SignedDuration,
    expire_at: Instant,
    site: Arc<Site>,
    context: Context,
    pulse: Pulse,
    applied: IntCounter,
    unreadable: IntCounter,
    lag: IntGauge,
}

impl Follower {
    pub fn new(projection: Projection, retention: SignedDuration, site: Arc<Site>, context: Context) -> Result<Self> {
        let applied = IntCounter::new("aspire_dashboard_records_total", "Records taken in.")?;
        let unreadable = IntCounter::new("aspire_dashboard_unreadable_total", "Records skipped as unreadable.")?;
        let lag = IntGauge::new("aspire_dashboard_lag", "Offsets on the bus that are not yet read.")?;
        context.metrics.register(Box::new(applied.clone()))?;
        context.metrics.register(Box::new(unreadable.clone()))?;
        context.metrics.register(Box::new(lag.clone()))?;
        let pulse = context.health.pulse("dashboard");
        Ok(Follower {
            projection,
            retention,
            expire_at: Instant::now(),
            site,
            context,
            pulse,
            applied,
            unreadable,
            lag,
        })
    }

    /// After any failure it starts again from the saved positions, as after a restart.
    pub fn run(mut self) -> Result<()> {
        let mut reported = String::new();
        while let Err(error) = self.follow() {
            if error.is::<Fatal>() {
                return Err(error);
            }
            let cause = format!("{error:#}");
            if cause != reported {
                tracing::warn!("the dashboard cannot follow the bus, and keeps trying: {cause}");
                reported = cause;
            }
            self.pulse.beat(false);
            std::thread::sleep(RETRY);
            if self.context.stop.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    fn follow(&mut self) -> Result<()> {
        self.context.bus.prepare()?;
        let saved = self.projection.positions()?.map(|saved| serde_json::from_slice(&saved)).transpose()?;
        let mut reader = self.context.bus.reader(Projection::TOPICS, saved.map_or(Start::Beginning, Start::After));
        let mut asked_at = Instant::now();
        while !self.context.stop.is_cancelled() {
            self.take_batch(&mut reader)?;
            if asked_at.elapsed() > ASK_OF_STATS_EVERY {
                let answer = self.context.bus.is_behind("stats", Time::now().plus_seconds(-STATS_GRACE_S));
                let answer = answer.inspect_err(|error| tracing::debug!("cannot tell how stats stands: {error:#}"));
                self.site.freshness.set_stats_is_behind(answer.unwrap_or(false));
                asked_at = Instant::now();
            }
            if Instant::now() >= self.expire_at && !self.projection.expire(self.retention, Time::now())? {
                self.expire_at = Instant::now() + EXPIRE_EVERY;
            }
        }
        Ok(())
    }

    fn take_batch(&mut self, reader: &mut Reader) -> Result<()> {
        let (mut entries, mut caught_up, began) = (Vec::new(), false, Instant::now());
        while !caught_up && entries.len() < Projection::BATCH && began.elapsed() < GATHER {
            let mut polled = reader.poll(POLL)?;
            entries.append(&mut polled.entries);
            caught_up = polled.caught_up;
        }
        let now = Time::now();
        if !entries.is_empty() {
            let records = entries.iter().filter_map(|entry| entry.record.as_ref().ok());
            self.projection.apply(records, &serde_json::to_vec(&reader.positions())?, now)?;
        }
        for entry in &entries {
            match &entry.record {
                Ok(_) => self.applied.inc(),
                Err(reason) => {
                    let (topic, partition, offset) = (entry.topic, entry.partition, entry.offset);
                    tracing::warn!("skipped offset {offset} of {topic} partition {partition}: {reason}");
                    self.unreadable.inc();
                }
            }
        }
        if caught_up {
            self.site.freshness.caught_up(now);
        }
        self.lag.set(reader.lag());
        self.pulse.beat(self.site.freshness.own_warning(now).is_none());
        Ok(())
    }
}
