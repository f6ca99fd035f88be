//! How other threads reach a running machine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use events::{Record, Time};

use crate::signal::Signal;

/// Longer than the longest transaction while catching up.
const ANSWER_WITHIN: Duration = Duration::from_secs(4);

type Question<M> = Box<dyn FnOnce(&[M]) + Send>;
pub type Update<M> = Box<dyn FnOnce(&mut M, Time, &mut Vec<Record>) + Send>;

#[derive(Clone, Copy, Debug)]
pub struct Liveness {
    /// Its state is restored, or it is standing by.
    pub ready: bool,
    /// When its loop last came round.
    pub turned_at: Instant,
}

pub struct Control<M> {
    pub signal: Signal,
    stopping: AtomicBool,
    liveness: Mutex<Liveness>,
    questions: Mutex<Vec<Question<M>>>,
    updates: Mutex<Vec<Update<M>>>,
}

impl<M> Default for Control<M> {
    fn default() -> Self {
        Control {
            signal: Signal::default(),
            stopping: AtomicBool::new(false),
            liveness: Mutex::new(Liveness { ready: false, turned_at: Instant::now() }),
            questions: Mutex::default(),
            updates: Mutex::default(),
        }
    }
}

impl<M> Control<M> {
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    pub fn turned(&self, ready: bool) {
        *self.liveness.lock().unwrap() = Liveness { ready, turned_at: Instant::now() };
        if !ready {
            self.questions.lock().unwrap().clear();
            self.take_updates();
        }
    }

    pub fn answer(&self, machines: &[M]) {
        let questions = std::mem::take(&mut *self.questions.lock().unwrap());
        questions.into_iter().for_each(|question| question(machines));
    }

    pub fn take_updates(&self) -> Vec<Update<M>> {
        std::mem::take(&mut self.updates.lock().unwrap())
    }
}

/// Cheap to clone.
pub struct Handle<M> {
    control: Arc<Control<M>>,
    thread: Arc<Mutex<Option<JoinHandle<Result<()>>>>>,
}

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Handle { control: self.control.clone(), thread: self.thread.clone() }
    }
}

impl<M> Handle<M> {
    pub(super) fn new(control: Arc<Control<M>>, thread: JoinHandle<Result<()>>) -> Self {
        Handle { control, thread: Arc::new(Mutex::new(Some(thread))) }
    }

    /// Looks at the committed state of this replica's machines, of which a standby has none. Blocks for up to four
    /// seconds, and gives `None` while the replica is restoring or cannot commit.
    pub fn inspect<T: Send + 'static>(&self, look: impl FnOnce(&[M]) -> T + Send + 'static) -> Option<T> {
        if !self.liveness().ready {
            return None;
        }
        let (sender, receiver) = mpsc::channel();
        self.control.questions.lock().unwrap().push(Box::new(move |machines| drop(sender.send(look(machines)))));
        self.control.signal.raise();
        receiver.recv_timeout(ANSWER_WITHIN).ok()
    }

    /// Changes the machine of a role that is not sharded, as a record would, within the next commit. Never blocks.
    /// The change is lost if the machine is revoked first; its state then says what to do again.
    pub fn update(&self, change: impl FnOnce(&mut M, Time, &mut Vec<Record>) + Send + 'static) {
        self.control.updates.lock().unwrap().push(Box::new(change));
        self.control.signal.raise();
    }

    pub fn liveness(&self) -> Liveness {
        *self.control.liveness.lock().unwrap()
    }

    /// Asks the runtime to commit what it has and leave its group.
    pub fn stop(&self) {
        self.control.stopping.store(true, Ordering::Release);
        self.control.signal.raise();
    }

    /// Blocks until the runtime has stopped. An error is one that trying again cannot mend.
    pub fn join(&self) -> Result<()> {
        let thread = self.thread.lock().unwrap().take();
        thread.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the runtime panicked"))))
    }
}
