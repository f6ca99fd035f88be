//! A fresh bus for each test.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use bus::{Bus, Handle, Role, Settings, Start};
use events::avro::{self, SchemaRef};
use events::{Id, Record, Time, Topic};
use tempfile::TempDir;

use crate::counter::{Counter, Counters};

pub fn eventually<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(began.elapsed() < Duration::from_secs(180), "the condition never held");
        std::thread::sleep(Duration::from_millis(20));
    }
}

static BROKER: LazyLock<(String, Option<Child>)> =
    LazyLock::new(|| std::env::var("TEST_BROKERS").map_or_else(|_| start_broker(), |address| (address, None)));

/// The shell ends the broker when its input closes, which happens however this process ends.
fn start_broker() -> (String, Option<Child>) {
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let port = (17_000..19_000).find(|&port| is_free(port) && is_free(port + 1)).unwrap();
    let shell = Command::new("bash")
        .args(["-c", r#"dir=$(mktemp -d); "$0" broker "$dir" & read -r _; kill -9 $!; wait; rm -r "$dir""#])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/servers/servers"))
        .env("PORT", port.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());
    (format!("127.0.0.1:{port}"), Some(shell.unwrap()))
}

pub struct Rig {
    pub bus: Bus,
    _folder: TempDir,
}

pub struct Replica {
    pub handle: Handle<Counter>,
    pub heard: Arc<Mutex<Vec<Record>>>,
}

impl Replica {
    pub fn stop(self) {
        self.handle.stop();
        self.handle.join().unwrap();
    }

    pub fn names(&self) -> Vec<String> {
        let of = |machines: &[Counter]| {
            machines.iter().flat_map(|machine| machine.0.iter()).map(|(name, _)| name.to_string()).collect()
        };
        let mut names: Vec<String> = eventually(|| self.handle.inspect(of));
        names.sort();
        names
    }
}

impl Rig {
    pub fn local() -> Rig {
        Rig::new(None)
    }

    pub fn kafka() -> Rig {
        Rig::new(Some(&BROKER.0))
    }

    fn new(brokers: Option<&str>) -> Rig {
        let folder = TempDir::new().unwrap();
        let prefix = Id::of(folder.path().as_os_str().as_encoded_bytes()).and_number(Time::now().0).text();
        let section = |brokers| format!("brokers = '{brokers}'\ntopic_prefix = '{prefix}'\npartitions = 4");
        let kafka = brokers.map(|brokers| toml::from_str(&section(brokers)).unwrap());
        let bus =
            Bus::open(&Settings { data_dir: folder.path().into(), retention: Duration::from_hours(1), kafka }).unwrap();
        eventually(|| bus.prepare().ok());
        Rig { bus, _folder: folder }
    }

    pub fn launch(&self, sharded: bool) -> anyhow::Result<Replica> {
        let (role, heard) = (Role { name: "counter", inputs: vec![Topic::Status], sharded }, Arc::default());
        Ok(Replica { handle: self.bus.drive(role, Counters(Arc::clone(&heard)), &prometheus::Registry::new())?, heard })
    }

    pub fn start(&self, sharded: bool) -> Replica {
        let replica = self.launch(sharded).unwrap();
        eventually(|| replica.handle.liveness().ready.then_some(()));
        replica
    }

    pub fn publish_with_key(&self, key: &str, record: &Record) {
        let mut value = Vec::new();
        SchemaRef::fingerprint_of(avro::schema(record.topic())).write(&mut value);
        avro::write_datum(record, &mut value);
        self.bus.publish_raw(record.topic(), key.as_bytes(), &value).unwrap();
    }

    /// All of a topic, once it has at least `count` records.
    pub fn await_records(&self, topic: Topic, count: usize) -> Vec<Record> {
        eventually(|| {
            let mut records = Vec::new();
            self.bus
                .reader(&[topic], Start::Beginning)
                .read_to_end(|entry| records.push(entry.record.unwrap()))
                .unwrap();
            (records.len() >= count).then_some(records)
        })
    }

    /// Each count that was emitted, as "name count", sorted.
    pub fn counts(&self, at_least: usize) -> Vec<String> {
        let describe = |record| {
            if let Record::Run(run) = record { format!("{} {}", run.name, run.revision) } else { unreachable!() }
        };
        let mut counts: Vec<_> = self.await_records(Topic::Runs, at_least).into_iter().map(describe).collect();
        counts.sort();
        counts
    }
}
