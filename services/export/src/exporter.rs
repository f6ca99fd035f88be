//! The loop: read, store, save the position.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail};
use bus::{Entry, Fatal, Reader, Start};
use service::{Context, Pulse};

use crate::bookmark::Bookmark;
use crate::cluster::{Cluster, Fate};
use crate::document::{Document, TOPICS};
use crate::metrics::Metrics;

const POLL: Duration = Duration::from_millis(200);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A request passes this by one document at most. It is well under the 10 MB that small hosted clusters take.
const REQUEST_BYTES: usize = 4 << 20;

pub struct Exporter {
    cluster: Cluster,
    bookmark: Bookmark,
    metrics: Metrics,
    pulse: Pulse,
    context: Context,
    reader: Reader,
    /// Read, and not yet stored. Nothing more is read, and no position saved, until it is empty.
    pending: VecDeque<Document>,
    request_bytes: usize,
    needs_template: bool,
}

impl Exporter {
    pub fn new(cluster: Cluster, bookmark: Bookmark, metrics: Metrics, pulse: Pulse, context: Context) -> Exporter {
        Exporter {
            reader: context.bus.reader(&TOPICS, Start::After(bookmark.positions())),
            pending: VecDeque::new(),
            request_bytes: REQUEST_BYTES,
            needs_template: true,
            cluster,
            bookmark,
            metrics,
            pulse,
            context,
        }
    }

    pub fn run(mut self) -> Result<()> {
        let (mut pause, mut reported) = (FIRST_PAUSE, String::new());
        while !self.context.stop.is_cancelled() {
            let turned = self.turn();
            self.pulse.beat(turned.is_ok());
            self.metrics.failing.set(turned.is_err().into());
            match turned {
                Ok(()) => (pause, reported) = (FIRST_PAUSE, String::new()),
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => {
                    let cause = format!("{error:#}");
                    if cause != reported {
                        tracing::warn!("the export is held up, and keeps trying: {cause}");
                        reported = cause;
                    }
                    self.wait(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
        Ok(())
    }

    fn wait(&self, pause: Duration) {
        let naps = pause.as_millis() / POLL.as_millis();
        (0..naps).take_while(|_| !self.context.stop.is_cancelled()).for_each(|_| std::thread::sleep(POLL));
    }

    fn turn(&mut self) -> Result<()> {
        if self.needs_template && self.cluster.config.install_template {
            self.cluster.install_template()?;
        }
        self.needs_template = false;
        if self.pending.is_empty() {
            self.read()?;
        }
        if !self.pending.is_empty() {
            self.send_one_request()?;
        }
        let positions = self.reader.positions();
        if self.pending.is_empty() && positions != self.bookmark.positions() {
            self.bookmark.save(positions)?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<()> {
        self.context.bus.prepare()?;
        for Entry { topic, partition, offset, record, .. } in self.reader.poll(POLL)?.entries {
            match record {
                Ok(record) => self.pending.push_back(Document { record, reduced: false }),
                Err(reason) => {
                    tracing::warn!("skipped offset {offset} of {topic} partition {partition}: {reason}");
                    self.metrics.unreadable.inc();
                }
            }
        }
        self.metrics.lag.set(self.reader.lag());
        Ok(())
    }

    fn send_one_request(&mut self) -> Result<()> {
        let (mut body, mut count) = (Vec::new(), 0);
        while count < self.pending.len() && (count == 0 || body.len() < self.request_bytes) {
            self.pending[count].write(&self.cluster.config.index_prefix, &mut body)?;
            count += 1;
        }
        let size = body.len();
        // A cluster that comes back may be a new one.
        match self.cluster.bulk(body, count).inspect_err(|_| self.needs_template = true)? {
            Some(fates) => return self.settle(fates),
            None if count > 1 => self.request_bytes = size.min(self.request_bytes) / 2,
            None => {
                let document = self.pending.pop_front().expect("one was sent");
                self.reject(&document, &format_args!("its {size} bytes are more than the cluster takes"));
                self.request_bytes = REQUEST_BYTES;
            }
        }
        Ok(())
    }

    /// Keeps, of the first documents pending, those to send again. Fails if the cluster needs time.
    fn settle(&mut self, fates: Vec<Fate>) -> Result<()> {
        let mut obstacle = None;
        for fate in fates {
            let document = self.pending.pop_front().expect("a document for each fate");
            match fate {
                Fate::Stored if document.reduced => self.metrics.reduced.inc(),
                Fate::Stored => self.metrics.stored.inc(),
                Fate::Unfit(_) if !document.reduced => self.pending.push_back(Document { reduced: true, ..document }),
                Fate::Unfit(failure) if failure.is_surely_the_documents() => self.reject(&document, &failure),
                Fate::Unfit(failure) | Fate::Deferred(failure) => {
                    obstacle = Some(failure);
                    self.pending.push_back(Document { reduced: false, ..document });
                }
            }
        }
        match obstacle {
            Some(failure) => bail!("the cluster did not take every document: {failure}"),
            None => Ok(()),
        }
    }

    fn reject(&self, document: &Document, reason: &dyn std::fmt::Display) {
        let (topic, id, job) = (document.record.topic(), document.id(), document.record.key());
        tracing::warn!("the cluster rejected document {id} of {topic}, about {job:?}: {reason}");
        self.metrics.rejected.inc();
    }
}
