//! Group commit: all the requests that arrive during one sync to disk share the next.

use std::sync::mpsc::{Receiver, SyncSender};
use std::time::Duration;

use anyhow::Result;
use bus::{Batch, Spool};
use service::Pulse;
use tokio::sync::{oneshot, watch};

use crate::forwarder::Progress;
use crate::metrics::Metrics;

const LARGEST_GROUP: usize = 1 << 20;
const IDLE_TURN: Duration = Duration::from_millis(250);

pub struct Request {
    pub batch: Batch,
    /// The group's id in the spool, or why it is not there.
    pub reply: oneshot::Sender<Result<i64, String>>,
}

pub struct Spooler {
    pub spool: Spool,
    pub queue: Receiver<Request>,
    /// Wakes the forwarder. Dropping it tells the forwarder that nothing more will come.
    pub spooled: SyncSender<()>,
    pub progress: watch::Receiver<Progress>,
    pub metrics: Metrics,
}

impl Spooler {
    pub fn run(self, stopping: impl Fn() -> bool, pulse: &Pulse) -> Result<()> {
        let mut writable = true;
        while !stopping() {
            pulse.beat(writable);
            // A sidecar that is not ready gets no requests, so only trying again can show that the disk has room.
            writable = self.queue.recv_timeout(IDLE_TURN).map_or(true, |first| self.write_group(first));
        }
        Ok(())
    }

    fn write_group(&self, Request { mut batch, reply }: Request) -> bool {
        let mut replies = vec![reply];
        while batch.as_bytes().len() < LARGEST_GROUP
            && let Ok(next) = self.queue.try_recv()
        {
            batch.extend(&next.batch);
            replies.push(next.reply);
        }
        let forwarded = self.progress.borrow().forwarded;
        let written = self.spool.append(&batch, forwarded).map_err(|error| format!("{error:#}"));
        match &written {
            Ok(_) => {
                self.metrics.spool_bytes.add(batch.as_bytes().len() as i64);
                self.metrics.accepted.inc_by(batch.len() as u64);
                let _ = self.spooled.try_send(());
            }
            Err(cause) => tracing::error!("cannot write to the spool: {cause}"),
        }
        // A caller that has gone away needs no reply.
        replies.into_iter().for_each(|reply| drop(reply.send(written.clone())));
        written.is_ok()
    }
}
