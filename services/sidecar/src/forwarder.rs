//! Moves the spool to the bus, in order and at least once.
//!
//! A batch leaves the spool only after the bus has it. A crash in between sends it again, with the same event ids.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use bus::{Batch, Bus, Fatal, LARGEST_RECORD, Spool, Spooled};
use events::{Bytes, DeadLetter, Id, Record, Time};
use service::{Context, Pulse};
use tokio::sync::watch;

use crate::metrics::Metrics;

const LARGEST_SEND: usize = 1 << 20;
const RETRY_AFTER: Duration = Duration::from_millis(500);
const IDLE_TURN: Duration = Duration::from_secs(5);
/// Under load the spooler trims as it writes. Otherwise a trim costs a sync of its own, so it waits for a lull.
const TRIM_AFTER: Duration = Duration::from_millis(100);
const TRIM_EVERY_BYTES: usize = 4 << 20;
const REPEAT_WARNING: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The bus has every batch up to this id.
    pub forwarded: i64,
    /// When the bus was first offered what it has not yet taken.
    pub offered_at: Option<Instant>,
}

impl Progress {
    pub fn is_stuck(&self, patience: Duration) -> bool {
        self.offered_at.is_some_and(|at| at.elapsed() > patience)
    }
}

pub struct Forwarder {
    bus: Bus,
    spool: Spool,
    metrics: Metrics,
    pulse: Pulse,
    wake_ups: Receiver<()>,
    progress: watch::Sender<Progress>,
    untrimmed_bytes: usize,
}

impl Forwarder {
    pub fn new(
        context: &Context,
        spool: Spool,
        metrics: Metrics,
        wake_ups: Receiver<()>,
        progress: watch::Sender<Progress>,
    ) -> Self {
        let (bus, pulse) = (context.bus.clone(), context.health.pulse("forwarder"));
        Forwarder { bus, spool, metrics, pulse, wake_ups, progress, untrimmed_bytes: 0 }
    }

    /// Ends once the spooler has, and the spool is empty or the bus is away.
    pub fn run(mut self) -> Result<()> {
        let mut warned_at: Option<Instant> = None;
        let mut closing = false;
        loop {
            // Taking events is the sidecar's job whether or not the bus is there.
            self.pulse.beat(true);
            let wait = match self.forward() {
                Ok(true) => {
                    if warned_at.take().is_some() {
                        tracing::info!("the bus is taking events again");
                    }
                    continue;
                }
                Ok(false) if self.untrimmed_bytes > 0 => TRIM_AFTER,
                Ok(false) => IDLE_TURN,
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => {
                    if warned_at.is_none_or(|at| at.elapsed() > REPEAT_WARNING) {
                        tracing::warn!("events wait in the spool: {error:#}");
                        warned_at = Some(Instant::now());
                    }
                    std::thread::sleep(RETRY_AFTER);
                    Duration::ZERO
                }
            };
            if closing {
                self.trim();
                return Ok(());
            }
            match self.wake_ups.recv_timeout(wait) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => self.trim(),
                Err(RecvTimeoutError::Disconnected) => closing = true,
            }
        }
    }

    /// Whether there was anything to forward.
    fn forward(&mut self) -> Result<bool> {
        let (mut last, mut batch, mut size) = (self.progress.borrow().forwarded, Batch::default(), 0);
        let mut damaged = 0;
        while size < LARGEST_SEND
            && let Some(spooled) = self.spool.first_after(last)?
        {
            if size == 0 {
                self.metrics.oldest.set(spooled.spooled_at.seconds_since(Time::default()));
            }
            (last, size) = (spooled.id, size + spooled.size);
            match &spooled.batch {
                Ok(events) => batch.extend(events),
                Err(bytes) => {
                    batch.push(&damage_report(&spooled, bytes))?;
                    damaged += 1;
                }
            }
        }
        if batch.is_empty() {
            self.metrics.oldest.set(0.0);
            return self.bus.prepare().map(|()| false);
        }
        self.progress.send_if_modified(|progress| {
            progress.offered_at.get_or_insert_with(Instant::now);
            false
        });
        self.bus.publish_batch(&batch)?;
        self.progress.send_replace(Progress { forwarded: last, offered_at: None });
        self.metrics.spool_bytes.sub(size as i64);
        self.metrics.forwarded.inc_by(batch.len() as u64 - damaged);
        self.metrics.damaged.inc_by(damaged);
        self.untrimmed_bytes += size;
        if self.untrimmed_bytes > TRIM_EVERY_BYTES {
            self.trim();
        }
        Ok(true)
    }

    fn trim(&mut self) {
        let forwarded = self.progress.borrow().forwarded;
        if std::mem::take(&mut self.untrimmed_bytes) > 0
            && let Err(error) = self.spool.trim(forwarded)
        {
            tracing::warn!("cannot trim the spool: {error:#}");
        }
    }
}

fn damage_report(spooled: &Spooled, bytes: &[u8]) -> Record {
    let reason = "a batch in the spool failed its checksum";
    tracing::error!("{reason}: it goes to the dead-letters topic");
    let kept = bytes.len().min(LARGEST_RECORD - 1_000);
    Record::DeadLetter(DeadLetter {
        event_id: Id::of(bytes).text(),
        time: spooled.spooled_at.max(Time(1)),
        message: format!("sidecar set aside {} bytes: {reason}", bytes.len()),
        service: "sidecar".into(),
        source_topic: "spool".into(),
        partition: 0,
        offset: spooled.id,
        reason: reason.into(),
        key: None,
        value: Bytes(bytes[..kept].to_vec()),
        truncated: kept < bytes.len(),
    })
}
