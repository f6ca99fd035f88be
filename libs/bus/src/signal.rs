//! Wakes a loop that has several reasons to wake.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// A raise is remembered until the next wait.
#[derive(Clone, Default)]
pub struct Signal(Arc<(Mutex<bool>, Condvar)>);

impl Signal {
    pub fn raise(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    /// Whether it was raised in time.
    pub fn wait(&self, timeout: Duration) -> bool {
        let (mut raised, _) =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), timeout, |raised| !*raised).unwrap();
        std::mem::take(&mut raised)
    }

    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}
