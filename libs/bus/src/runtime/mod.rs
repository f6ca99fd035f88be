//! Drives a machine on a log, exactly once.
//!
//! Outputs, changed state, input positions and the clock are committed together. After any error, and whenever the
//! shards are shared out anew, everything in memory is dropped and read again, so recovery is the start-up code.

mod clock;
mod handle;
mod metrics;
mod session;
mod shards;
mod transaction;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use events::{Record, Topic};
use machine::Machine;

use self::handle::Control;
pub use self::handle::{Handle, Liveness};
use self::metrics::Metrics;
use self::session::Session;
pub(crate) use self::shards::{PROGRESS_KEY, stored_positions};
use crate::log::Member;
use crate::{Bus, Fatal};

const WAIT_FOR_SHARDS: Duration = Duration::from_millis(50);
const STANDBY_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A machine's place on the bus.
#[derive(Clone, Debug)]
pub struct Role {
    /// Names its consumer group and its private topics.
    pub name: &'static str,
    pub inputs: Vec<Topic>,
    /// Sharded: each key has a home shard, and replicas share the shards out. Otherwise one replica reads every
    /// partition and the others stand by.
    pub sharded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: i32,
    pub count: i32,
}

impl Shard {
    /// Whether a job's records come to this shard's machine.
    pub fn owns(self, key: &str) -> bool {
        home_of(key, self.count) == self.index
    }
}

/// Java's partitioner.
fn home_of(key: &str, count: i32) -> i32 {
    (murmur2::murmur2(key.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % count
}

/// A service's side of the runtime. It is called on the runtime's thread, and must not block.
pub trait Host: Send + 'static {
    type Machine: Machine + 'static;

    /// An empty machine, into which the shard's state will be restored.
    fn machine(&mut self, shard: Shard) -> Self::Machine;

    /// The machines' state is now durable, and so are these outputs: side effects may follow. Also called once after
    /// each restore. Outputs are given only to a role that is not sharded.
    fn committed(&mut self, _machines: &mut [Self::Machine], _outputs: &[Record]) {}

    /// The machines have been dropped, and another replica may now own their shards.
    fn revoked(&mut self) {}
}

pub fn spawn<H: Host>(bus: Bus, role: Role, host: H, registry: &prometheus::Registry) -> Result<Handle<H::Machine>> {
    let metrics = Metrics::register(role.name, registry)?;
    // A second copy on the local log must fail to start, and not later.
    let member = if bus.is_kafka() { None } else { Some(bus.log.join(role.name, role.sharded)?) };
    let control = Arc::new(Control::default());
    let name = role.name;
    let runner = Runner { bus, role, host, metrics, control: control.clone() };
    let thread = std::thread::Builder::new().name(name.into()).spawn(move || runner.run(member))?;
    Ok(Handle::new(control, thread))
}

struct Runner<H: Host> {
    bus: Bus,
    role: Role,
    host: H,
    metrics: Metrics,
    control: Arc<Control<H::Machine>>,
}

impl<H: Host> Runner<H> {
    fn run(mut self, mut member: Option<Box<dyn Member>>) -> Result<()> {
        while !self.control.is_stopping() {
            self.control.turned(false);
            match self.serve_one_assignment(&mut member) {
                Ok(()) => {}
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => {
                    tracing::warn!("{} will start again from its last commit: {error:#}", self.role.name);
                    self.metrics.failures.inc();
                    self.control.turned(false);
                    std::thread::sleep(RETRY_AFTER);
                }
            }
        }
        Ok(())
    }

    fn serve_one_assignment(&mut self, member: &mut Option<Box<dyn Member>>) -> Result<()> {
        self.bus.prepare()?;
        let member = match member {
            Some(member) => member,
            None => member.insert(self.bus.log.join(self.role.name, self.role.sharded)?),
        };
        let Some(assignment) = member.assignment()? else {
            self.control.signal.wait(WAIT_FOR_SHARDS);
            return Ok(());
        };
        self.metrics.shards.set(assignment.count.into());
        if assignment.shards.is_empty() {
            while !self.control.is_stopping() && member.assignment()?.as_ref() == Some(&assignment) {
                self.control.turned(true);
                self.control.answer(&[]);
                self.control.take_updates();
                self.control.signal.wait(STANDBY_INTERVAL);
            }
            return Ok(());
        }
        let served = Session::open(self, &mut **member, assignment).and_then(|session| session.run(&mut **member));
        self.metrics.owned_shards.set(0);
        self.host.revoked();
        served
    }
}

#[cfg(test)]
mod tests {
    use super::home_of;

    #[test]
    fn homes_are_where_javas_partitioner_puts_a_key() {
        // The hashes that Kafka's own client gives for these keys.
        for (key, hash) in [("21", -973_932_308_i32), ("foobar", -790_332_482), ("abc", 479_470_107)] {
            assert_eq!(home_of(key, 12), (hash & 0x7fff_ffff) % 12);
        }
    }
}
