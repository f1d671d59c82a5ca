//! Lets the streams of one run, each on a thread of its own, begin at the same moment.

use std::sync::{Condvar, Mutex};

pub(crate) struct JointStart {
    state: Mutex<State>,
    changed: Condvar,
    /// For each stream of a run with its own server: how far unpaced producers may get ahead.
    pub(crate) lead_bytes: Option<u64>,
}

struct State {
    awaited: usize,
    origin_us: u64,
    is_called_off: bool,
}

impl JointStart {
    pub(crate) fn new(parties: usize, lead_bytes: Option<u64>) -> Self {
        let state = State { awaited: parties, origin_us: 0, is_called_off: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), lead_bytes }
    }

    /// Waits for all parties, and returns the latest of their soonest starts. `None` if one failed.
    pub(crate) fn agree(&self, soonest_us: u64) -> Option<u64> {
        let mut state = self.state.lock().expect("a panic ends the process");
        state.awaited -= 1;
        state.origin_us = state.origin_us.max(soonest_us);
        self.changed.notify_all();
        let state =
            self.changed.wait_while(state, |state| state.awaited > 0 && !state.is_called_off);
        state.ok().filter(|state| state.awaited == 0).map(|state| state.origin_us)
    }

    /// It changes nothing once all have agreed.
    pub(crate) fn call_off(&self) {
        self.state.lock().expect("a panic ends the process").is_called_off = true;
        self.changed.notify_all();
    }
}
