//! Reads public topics, decoded, outside any consumer group.

use std::time::{Duration, Instant};

use anyhow::Result;
use events::{Record, Time, Topic};

use crate::Bus;
use crate::catalog::Decoder;
use crate::log::{Channel, END, Next, Positions, Source};
use crate::signal::Signal;

const MOST_PER_POLL: usize = 5_000;

#[derive(Clone, Debug)]
pub enum Start {
    Beginning,
    End,
    /// Partitions that the positions do not name are read from their beginning.
    After(Positions),
}

#[derive(Debug)]
pub struct Entry {
    pub topic: Topic,
    pub partition: i32,
    pub offset: i64,
    pub appended_at: Time,
    /// The record, or why it cannot be read.
    pub record: Result<Record, String>,
}

#[derive(Debug, Default)]
pub struct Polled {
    /// In order of append time, across topics and partitions.
    pub entries: Vec<Entry>,
    /// Whether all that the topics held a second ago has now been given out.
    pub caught_up: bool,
}

/// Sees committed records only.
pub struct Reader {
    bus: Bus,
    channels: Vec<Channel>,
    start: Start,
    decoder: Decoder,
    signal: Signal,
    source: Option<Box<dyn Source>>,
}

impl Reader {
    pub(crate) fn new(bus: &Bus, topics: &[Topic], start: Start) -> Reader {
        let channels = topics.iter().copied().map(Channel::Public).collect();
        let decoder = Decoder::new(&bus.catalog);
        Reader { bus: bus.clone(), channels, start, decoder, signal: Signal::default(), source: None }
    }

    /// Waits up to `timeout` for records, and returns as soon as it has some. An error is an outage: nothing is
    /// skipped, and the next poll reconnects.
    pub fn poll(&mut self, timeout: Duration) -> Result<Polled> {
        let mut source = match self.source.take() {
            Some(source) => source,
            None => self.connect()?,
        };
        self.start = Start::After(Positions::of(source.lanes()));
        let polled = self.read(&mut *source, Instant::now() + timeout)?;
        self.start = Start::After(Positions::of(source.lanes()));
        self.source = Some(source);
        Ok(polled)
    }

    /// Gives `take` every entry up to the topics' present end. Fails when the log is silent for 30 s.
    pub fn read_to_end(&mut self, mut take: impl FnMut(Entry)) -> Result<()> {
        let mut heard = Instant::now();
        loop {
            let polled = self.poll(Duration::from_millis(20))?;
            if !polled.entries.is_empty() {
                heard = Instant::now();
            }
            polled.entries.into_iter().for_each(&mut take);
            if polled.caught_up {
                return Ok(());
            }
            anyhow::ensure!(heard.elapsed() < Duration::from_secs(30), "no answer from the log for 30 s");
        }
    }

    /// Where to start again so as to see what follows the last poll.
    pub fn positions(&self) -> Positions {
        match &self.start {
            Start::After(positions) => positions.clone(),
            _ => Positions::default(),
        }
    }

    /// Offsets not yet read.
    pub fn lag(&self) -> i64 {
        self.source.as_ref().map_or(0, |source| source.lag())
    }

    fn connect(&self) -> Result<Box<dyn Source>> {
        let mut lanes = self.bus.log.lanes(&self.channels)?;
        if let Some(absent) = self.channels.iter().find(|&&channel| lanes.iter().all(|lane| lane.channel != channel)) {
            anyhow::bail!("the {} topic does not exist yet: start a service, or check topic_prefix", absent.name());
        }
        match &self.start {
            Start::Beginning => {}
            Start::End => lanes.iter_mut().for_each(|lane| lane.next = END),
            Start::After(positions) => positions.apply(&mut lanes),
        }
        self.bus.log.source(lanes, self.signal.clone())
    }

    fn read(&mut self, source: &mut dyn Source, deadline: Instant) -> Result<Polled> {
        let mut polled = Polled::default();
        let interval = source.poll_interval();
        while polled.entries.len() < MOST_PER_POLL {
            let next = source.next()?;
            polled.caught_up = matches!(next, Next::Level(_));
            if let Next::Record(raw) = next {
                let Channel::Public(topic) = raw.channel else { continue };
                let record = self.decoder.decode(topic, &raw.value)?;
                let (partition, offset, appended_at) = (raw.partition, raw.offset, raw.appended_at);
                polled.entries.push(Entry { topic, partition, offset, appended_at, record });
                continue;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !polled.entries.is_empty() {
                break;
            }
            self.signal.wait(left.min(interval));
        }
        Ok(polled)
    }
}
