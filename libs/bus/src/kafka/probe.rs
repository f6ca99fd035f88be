//! Asks the brokers, twice a second, where a source's lanes end.
//!
//! To a consumer an outage looks like silence. Only a fresh answer to this question proves that there is nothing to read.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use events::{Time, Topic};

use super::clients::{Clients, Edge};
use crate::log::{Channel, Lane};
use crate::signal::Signal;

const INTERVAL: Duration = Duration::from_millis(500);
const PROBES_PER_PARTITION_CHECK: u32 = 8;

pub struct Probe {
    pub asked: Instant,
    pub asked_at: Time,
    /// One for each lane, and perhaps more after those.
    pub ends: Vec<i64>,
}

/// An open transaction hides what others have appended behind it, such as a job's end. Where only stats writes, it
/// hides nothing that is committed, and waiting for it would make trigger depend on stats.
fn edge_of(lane: &Lane) -> Edge {
    match lane.channel {
        Channel::Public(Topic::Runs | Topic::Outliers | Topic::Sla) => Edge::CommittedEnd,
        _ => Edge::End,
    }
}

pub fn probe(clients: &Clients, lanes: &[Lane]) -> Result<Probe> {
    let mut probe = Probe { asked: Instant::now(), asked_at: Time::now(), ends: vec![0; lanes.len()] };
    for edge in [Edge::End, Edge::CommittedEnd] {
        let (places, asked): (Vec<_>, Vec<_>) =
            lanes.iter().enumerate().filter(|(_, lane)| edge_of(lane) == edge).unzip();
        for (place, end) in places.into_iter().zip(clients.offsets(&asked, edge)?) {
            probe.ends[place] = end;
        }
    }
    Ok(probe)
}

/// Probes until the receiver is dropped. An error means that the lanes are no longer the topics' partitions.
pub fn keep_probing(
    clients: Arc<Clients>,
    mut lanes: Vec<Lane>,
    signal: Signal,
) -> Result<Receiver<Result<Option<Probe>>>> {
    let mut topics: Vec<String> = lanes.iter().map(|lane| lane.topic.clone()).collect();
    topics.dedup();
    let counts = topics.iter().map(|topic| clients.partition_count(topic)).collect::<Result<Vec<_>>>()?;
    // A sidecar waits for every partition of `status`, so the loss of another replica's partition delays ours too.
    if let Some(status) = lanes.iter().find(|lane| lane.channel == Channel::Public(Topic::Status)).cloned() {
        let ours: Vec<i32> =
            lanes.iter().filter(|lane| lane.topic == status.topic).map(|lane| lane.partition).collect();
        let others = (0..clients.partition_count(&status.topic)?).filter(|partition| !ours.contains(partition));
        lanes.extend(others.map(|partition| Lane { partition, ..status.clone() }));
    }
    let (sender, receiver) = channel();
    let round = move |number: u32| {
        if number.is_multiple_of(PROBES_PER_PARTITION_CHECK) {
            for (topic, &count) in topics.iter().zip(&counts) {
                let Ok(now) = clients.partition_count(topic) else { return Ok(None) };
                ensure!(now == count, "topic {topic} went from {count} partitions to {now}");
            }
        }
        Ok(probe(&clients, &lanes).inspect_err(|error| tracing::debug!("{error:#}")).ok())
    };
    std::thread::Builder::new().name("probe".into()).spawn(move || {
        for number in (0..u32::MAX).cycle().skip(1) {
            std::thread::sleep(INTERVAL);
            if sender.send(round(number)).is_err() {
                return;
            }
            signal.raise();
        }
    })?;
    Ok(receiver)
}
