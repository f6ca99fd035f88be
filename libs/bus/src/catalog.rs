//! Which schema wrote a record.
//!
//! Every schema in use is also kept in a private topic. That lets a reader follow a newer writer where there is no
//! registry, and keeps old records readable after a registry has lost its contents or given their ids to other schemas.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use events::avro::{self, Schema, SchemaRef};
use events::{Record, Topic};
use foldhash::HashMap;

use crate::log::{Channel, Log, Outgoing};
use crate::registry::Registry;

const REGISTER_EVERY: Duration = Duration::from_secs(60);
/// How long the look-up of an unknown schema is not repeated, so that a flood of bad records is set aside quickly.
const UNKNOWN_FOR: Duration = Duration::from_secs(10);
const MOST_CACHED: usize = 1_000;

/// The header that we write on each topic.
#[derive(Clone, PartialEq)]
pub struct Headers(Arc<[SchemaRef]>);

impl Headers {
    pub fn of(&self, topic: Topic) -> SchemaRef {
        self.0[topic as usize]
    }
}

pub struct Catalog {
    log: Arc<dyn Log>,
    registry: Option<Registry>,
    headers: Mutex<Option<Headers>>,
}

impl Catalog {
    pub fn new(log: Arc<dyn Log>, registry: Option<Registry>) -> Arc<Catalog> {
        Arc::new(Catalog { log, registry, headers: Mutex::new(None) })
    }

    /// The first call that succeeds prepares the log and registers our schemas.
    pub fn headers(self: &Arc<Self>) -> Result<Headers> {
        let mut known = self.headers.lock().unwrap();
        if let Some(headers) = &*known {
            return Ok(headers.clone());
        }
        self.log.prepare()?;
        let headers = self.register(None)?;
        if self.registry.is_some() {
            let catalog = Arc::downgrade(self);
            std::thread::Builder::new().name("registry".into()).spawn(move || keep_registered(&catalog))?;
        }
        Ok(known.insert(headers).clone())
    }

    fn register(&self, earlier: Option<&Headers>) -> Result<Headers> {
        let header = |&topic: &Topic| match &self.registry {
            Some(registry) => registry.register(topic).map(SchemaRef::Registered),
            None => Ok(SchemaRef::fingerprint_of(avro::schema(topic))),
        };
        if let Some(registry) = &self.registry {
            registry.require_full_compatibility()?;
        }
        let headers = Headers(Topic::ALL.iter().map(header).collect::<Result<_>>()?);
        if earlier != Some(&headers) {
            self.remember(Topic::ALL.iter().map(|&topic| (topic, headers.of(topic), topic.schema_text())))?;
        }
        Ok(headers)
    }

    fn remember<'a>(&self, schemas: impl IntoIterator<Item = (Topic, SchemaRef, &'a str)>) -> Result<()> {
        let mut outgoing = Outgoing::default();
        for (topic, reference, text) in schemas {
            outgoing.push(Channel::Schemas, Some(0), &key_of(topic, reference), |value| value.extend(text.as_bytes()));
        }
        self.log.append(&outgoing)
    }

    /// `None` when nobody knows the schema; an error when somebody who might cannot be asked.
    fn look_up(self: &Arc<Self>, topic: Topic, reference: SchemaRef) -> Result<Option<String>> {
        let (key, mut found) = (key_of(topic, reference), None);
        self.log.latest(Channel::Schemas, &[0], &mut |_, other, text| {
            if other == key {
                found = Some(String::from_utf8_lossy(text).into_owned());
            }
            Ok(())
        })?;
        let (None, SchemaRef::Registered(id), Some(registry)) = (&found, reference, &self.registry) else {
            return Ok(found);
        };
        let found = registry.schema_text(id)?;
        let own = self.headers.lock().unwrap().as_ref().map(|headers| headers.of(topic));
        match (&found, own) {
            // Only a writer has prepared the log, and may write to it.
            (Some(text), Some(_)) => self.remember([(topic, reference, text.as_str())])?,
            (None, Some(SchemaRef::Registered(own))) => {
                ensure!(registry.schema_text(own)?.is_some(), "the schema registry has lost its schemas");
            }
            _ => {}
        }
        Ok(found)
    }
}

fn key_of(topic: Topic, reference: SchemaRef) -> Vec<u8> {
    let mut key = topic.as_str().as_bytes().to_vec();
    reference.write(&mut key);
    key
}

/// Other teams' consumers depend on the registry, so one that comes back empty gets our schemas again.
fn keep_registered(catalog: &Weak<Catalog>) {
    loop {
        std::thread::sleep(REGISTER_EVERY);
        let Some(catalog) = catalog.upgrade() else { return };
        let earlier = catalog.headers.lock().unwrap().clone();
        match catalog.register(earlier.as_ref()) {
            Ok(headers) => *catalog.headers.lock().unwrap() = Some(headers),
            Err(error) => tracing::warn!("cannot confirm that the schemas are registered: {error:#}"),
        }
    }
}

enum Writer {
    Known(Schema),
    Unknown { reason: String, since: Instant },
}

/// Decodes values, with a cache of their writers' schemas.
pub struct Decoder {
    catalog: Arc<Catalog>,
    own: Option<Headers>,
    writers: HashMap<(Topic, SchemaRef), Writer>,
}

impl Decoder {
    pub fn new(catalog: &Arc<Catalog>) -> Decoder {
        let own = catalog.headers.try_lock().ok().and_then(|headers| headers.clone());
        Decoder { catalog: catalog.clone(), own, writers: HashMap::default() }
    }

    /// The outer error is an outage, and says nothing of the record. The inner one is why the record is bad.
    pub fn decode(&mut self, topic: Topic, value: &[u8]) -> Result<Result<Record, String>> {
        let (reference, datum) = match SchemaRef::split(value) {
            Ok(parts) => parts,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let ours = avro::schema(topic);
        let is_ours = self.own.as_ref().is_some_and(|own| own.of(topic) == reference);
        let schema = if is_ours || reference == SchemaRef::fingerprint_of(ours) {
            ours
        } else {
            match self.writer(topic, reference)? {
                Writer::Known(schema) => schema,
                Writer::Unknown { reason, .. } => return Ok(Err(reason.clone())),
            }
        };
        Ok(avro::read_datum(topic, schema, datum).map_err(|error| error.to_string()))
    }

    fn writer(&mut self, topic: Topic, reference: SchemaRef) -> Result<&Writer> {
        let stale = |writer: &Writer| matches!(writer, Writer::Unknown { since, .. } if since.elapsed() > UNKNOWN_FOR);
        if self.writers.get(&(topic, reference)).is_none_or(stale) {
            let unknown = |reason| Writer::Unknown { reason, since: Instant::now() };
            let writer = match self.catalog.look_up(topic, reference)?.map(|text| text.parse()) {
                Some(Ok(schema)) => Writer::Known(schema),
                Some(Err(error)) => unknown(format!("{reference} is not an Avro schema that stands alone: {error}")),
                None => unknown(format!("{reference} is not known")),
            };
            if self.writers.len() >= MOST_CACHED {
                self.writers.clear();
            }
            self.writers.insert((topic, reference), writer);
        }
        Ok(&self.writers[&(topic, reference)])
    }
}
