//! Reads partitions through a queue each, merged by append time.
//!
//! Nothing is read past the ends that the last probe found, and every lane is read up to them. So an event is never
//! seen without those that were acknowledged before it on other partitions, however the fetches happen to arrive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use events::Time;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset};

use super::clients::{Clients, Detached, Edge, Quiet, list_of, offset_in, unusable};
use super::probe::{Probe, Prober, probe};
use crate::log::{END, Lane, Next, Raw, Source};
use crate::signal::Signal;

/// How old a probe may be and still prove that we are level.
const FRESH: Duration = Duration::from_secs(1);
/// With no newer probe than this, a silent lane may be out of reach and not empty, so the others must wait for it.
const STALE: Duration = Duration::from_secs(3);
const UPKEEP_EVERY: Duration = Duration::from_millis(250);

struct Feed {
    queue: PartitionQueue<Quiet>,
    /// Set by librdkafka, so that empty queues need no polling.
    stirred: Arc<AtomicBool>,
    head: Raw,
    has_head: bool,
    /// Where committed records ended when we began. Compaction can leave no record to show that we got there.
    first_end: i64,
}

pub struct KafkaSource {
    lanes: Vec<Lane>,
    /// Before `consumer`, so that they let go of it first.
    feeds: Vec<Feed>,
    consumer: Detached<Arc<BaseConsumer<Quiet>>>,
    prober: Prober,
    probe: Probe,
    has_asked: bool,
    /// The lane last read, and the append time up to which no other lane comes before it.
    streak: Option<(usize, Time)>,
    upkeep_at: Instant,
}

impl KafkaSource {
    pub fn new(clients: &Arc<Clients>, mut lanes: Vec<Lane>, signal: Signal) -> Result<Self> {
        let all: Vec<&Lane> = lanes.iter().collect();
        let (starts, ends) = (clients.offsets(&all, Edge::Start)?, clients.offsets(&all, Edge::CommittedEnd)?);
        for ((lane, &start), &end) in lanes.iter_mut().zip(&starts).zip(&ends) {
            lane.next = first_offset(lane, start, end);
        }
        let first_probe = probe(clients, &lanes)?;
        let consumer: BaseConsumer<Quiet> = clients
            .consumer("readers")
            .set("enable.partition.eof", "true")
            // A fetch of idle partitions holds up the next fetch of busy ones.
            .set("fetch.wait.max.ms", "100")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.error.backoff.ms", "100")
            // These limits are for each partition.
            .set("queued.min.messages", (24_000 / busiest(&lanes)).max(1_000).to_string())
            .set("queued.max.messages.kbytes", "8192")
            .set("max.partition.fetch.bytes", "131072")
            .create_with_context(Quiet)
            .map_err(unusable)?;
        let consumer = Detached::new(Arc::new(consumer));
        // Queues are split off before the assignment, or early records would land in the main queue.
        let feeds = lanes.iter().zip(ends).map(|(lane, end)| Feed::new(&consumer, lane, end, signal.clone()));
        let feeds = feeds.collect::<Result<_>>()?;
        consumer.assign(&list_of(lanes.iter().map(|lane| (lane, Offset::Offset(lane.next))))?)?;
        Ok(KafkaSource {
            probe: first_probe,
            prober: Prober::start(clients.clone(), lanes.clone(), signal)?,
            consumer,
            lanes,
            feeds,
            has_asked: false,
            streak: None,
            upkeep_at: Instant::now(),
        })
    }

    fn upkeep(&mut self) -> Result<()> {
        if let Some(probe) = self.prober.take()? {
            (self.probe, self.has_asked) = (probe, false);
        }
        if self.upkeep_at.elapsed() > UPKEEP_EVERY {
            self.upkeep_at = Instant::now();
            while let Some(event) = self.consumer.poll(Duration::ZERO) {
                if let Err(error @ KafkaError::MessageConsumptionFatal(_)) = event {
                    bail!(error);
                }
            }
            // A missed wake-up must not stall a partition for good.
            self.feeds.iter().for_each(|feed| feed.stirred.store(true, Ordering::Release));
        }
        Ok(())
    }

    /// The append time of a lane's next record, if that is here and is before the probe's end.
    fn head_of(&self, at: usize) -> Option<Time> {
        let Feed { head, has_head, .. } = &self.feeds[at];
        (*has_head && head.offset < self.probe.ends[at]).then_some(head.appended_at)
    }

    /// Whether a lane with nothing queued has records yet to arrive, which may be older than the other lanes' heads.
    fn awaits_records(&self) -> bool {
        let mut lanes = self.lanes.iter().zip(&self.feeds).zip(&self.probe.ends);
        lanes.any(|((lane, feed), &end)| !feed.has_head && lane.next < end)
    }

    /// Transaction markers and aborted records take offsets, and only the consumer knows that it has passed them.
    fn pass_markers(&mut self) -> Result<()> {
        let positions = self.consumer.position()?;
        for (lane, _) in self.lanes.iter_mut().zip(&self.feeds).filter(|(_, feed)| !feed.has_head) {
            lane.next = lane.next.max(offset_in(&positions, lane).unwrap_or(0));
        }
        Ok(())
    }

    /// The lane with the oldest record, if every lane that could have an older one has been heard from.
    fn choose(&mut self) -> Result<Option<usize>> {
        self.upkeep()?;
        for (feed, lane) in self.feeds.iter_mut().zip(&mut self.lanes) {
            feed.fill(lane)?;
        }
        if self.awaits_records() {
            self.pass_markers()?;
        }
        if self.awaits_records() || self.probe.asked.elapsed() > STALE {
            return Ok(None);
        }
        let heads = || (0..self.feeds.len()).filter_map(|at| Some((self.head_of(at)?, at)));
        let Some((oldest, at)) = heads().min() else { return Ok(None) };
        let until = heads().filter(|&(_, other)| other != at).map(|(time, _)| time).min();
        self.streak = Some((at, until.unwrap_or(oldest)));
        Ok(Some(at))
    }
}

/// The most partitions that one of the topics has here.
fn busiest(lanes: &[Lane]) -> usize {
    lanes.chunk_by(|a, b| a.channel == b.channel).map(<[Lane]>::len).max().unwrap_or(1)
}

fn first_offset(lane: &Lane, start: i64, end: i64) -> i64 {
    let Lane { topic, partition, next, .. } = lane;
    match *next {
        END => end,
        0 => start,
        next if next < start => {
            tracing::error!("{topic}/{partition}: {} offsets expired before they were read", start - next);
            start
        }
        next => next,
    }
}

impl Feed {
    fn new(consumer: &Arc<BaseConsumer<Quiet>>, lane: &Lane, first_end: i64, signal: Signal) -> Result<Feed> {
        let Some(mut queue) = consumer.split_partition_queue(&lane.topic, lane.partition) else {
            bail!("{}/{} has no queue", lane.topic, lane.partition);
        };
        let stirred = Arc::new(AtomicBool::new(true));
        let flag = stirred.clone();
        queue.set_nonempty_callback(move || {
            flag.store(true, Ordering::Release);
            signal.raise();
        });
        let (channel, partition) = (lane.channel, lane.partition);
        let head = Raw { channel, partition, offset: 0, appended_at: Time(0), key: Vec::new(), value: Vec::new() };
        Ok(Feed { queue, stirred, head, has_head: false, first_end })
    }

    fn fill(&mut self, lane: &mut Lane) -> Result<()> {
        if self.has_head || !self.stirred.swap(false, Ordering::AcqRel) {
            return Ok(());
        }
        while let Some(event) = self.queue.poll(Duration::ZERO) {
            match event {
                Ok(message) => {
                    self.head.offset = message.offset();
                    self.head.appended_at = Time(message.timestamp().to_millis().unwrap_or(0));
                    message.key().unwrap_or_default().clone_into(&mut self.head.key);
                    message.payload().unwrap_or_default().clone_into(&mut self.head.value);
                    self.has_head = true;
                    self.stirred.store(true, Ordering::Release);
                    break;
                }
                Err(KafkaError::PartitionEOF(_)) => lane.next = lane.next.max(self.first_end),
                Err(error) => bail!("cannot read {}/{}: {error}", lane.topic, lane.partition),
            }
        }
        Ok(())
    }
}

impl Source for KafkaSource {
    fn next(&mut self) -> Result<Next<'_>> {
        let mut chosen = None;
        if let Some((at, until)) = self.streak {
            self.feeds[at].fill(&mut self.lanes[at])?;
            chosen = self.head_of(at).filter(|&time| time <= until).map(|_| at);
        }
        if chosen.is_none() {
            self.streak = None;
            chosen = self.choose()?;
        }
        if let Some(at) = chosen {
            let feed = &mut self.feeds[at];
            feed.has_head = false;
            self.lanes[at].next = feed.head.offset + 1;
            return Ok(Next::Record(&feed.head));
        }
        if self.awaits_records() {
            return Ok(Next::Behind);
        }
        let is_fresh = self.probe.asked.elapsed() <= FRESH;
        if (!is_fresh || self.feeds.iter().any(|feed| feed.has_head)) && !std::mem::replace(&mut self.has_asked, true) {
            self.prober.hurry();
        }
        Ok(if is_fresh { Next::Level(self.probe.asked_at) } else { Next::Behind })
    }

    fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    fn lag(&self) -> i64 {
        self.lanes.iter().zip(&self.probe.ends).map(|(lane, end)| (end - lane.next).max(0)).sum()
    }

    fn poll_interval(&self) -> Duration {
        UPKEEP_EVERY
    }
}
