//! Waits for a store or a database that cannot be reached.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use linerate_client::BackOff;
use linerate_export::ExportError;

use crate::interrupts::is_interrupted;
use crate::listener::Listener;

pub(super) struct Outages<'a> {
    timeout: Duration,
    listener: &'a dyn Listener,
    /// When the present one began, and how many commits there had been.
    began: Option<(Instant, u64)>,
    back_off: BackOff,
}

impl<'a> Outages<'a> {
    pub(super) fn new(timeout: Duration, listener: &'a dyn Listener) -> Self {
        Self { timeout, listener, began: None, back_off: BackOff::default() }
    }

    /// For work that comes before any commit.
    pub(super) fn retry<T>(&self, mut work: impl FnMut() -> Result<T, ExportError>) -> Result<T> {
        let mut own = Self::new(self.timeout, self.listener);
        loop {
            match work() {
                Ok(done) => return Ok(done),
                Err(error) => own.wait(error, 0)?,
            }
        }
    }

    /// Fails with `error`, unless it is of an outage that ends in time. Only a commit ends one,
    /// since a server may take connections and no writes. `commits` is the run's count of them.
    pub(super) fn recover(
        &mut self,
        mut error: ExportError,
        commits: u64,
        mut reconnect: impl FnMut() -> Result<(), ExportError>,
    ) -> Result<()> {
        loop {
            self.wait(error, commits)?;
            match reconnect() {
                Ok(()) => {
                    self.listener.tell("note", &"the connection is back");
                    return Ok(());
                }
                Err(again) => error = again,
            }
        }
    }

    fn wait(&mut self, error: ExportError, commits: u64) -> Result<()> {
        if !error.is_outage() {
            return Err(error.into());
        }
        let text = error.to_string();
        let (cause, _cure) = text.rsplit_once("; ").unwrap_or((&text, ""));
        self.began.take_if(|(_, earlier)| *earlier != commits);
        let (began, _) = *self.began.get_or_insert_with(|| {
            self.listener
                .tell("warning", &format_args!("{cause}; trying again for {:.0?}", self.timeout));
            self.back_off = BackOff::default();
            (Instant::now(), commits)
        });
        ensure!(
            !is_interrupted()?,
            "it was stopped during an outage: {cause}; run it again, and it goes on from its last commit"
        );
        if began.elapsed() >= self.timeout {
            return Err(error.into());
        }
        std::thread::sleep(self.back_off.next_wait());
        Ok(())
    }
}
