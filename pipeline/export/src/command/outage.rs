//! Waits for a store or a database that cannot be reached.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use linerate_client::{BackOff, is_interrupted};

use super::outcome::Tell;
use crate::error::ExportError;

pub(super) struct Outages {
    timeout: Duration,
    tell: Tell,
    /// When the present one began, and how many commits there had been.
    began: Option<(Instant, u64)>,
    back_off: BackOff,
}

impl Outages {
    pub(super) fn new(timeout: Duration, tell: Tell) -> Self {
        Self { timeout, tell, began: None, back_off: BackOff::default() }
    }

    /// For work that comes before any commit.
    pub(super) fn retry<T>(&self, mut work: impl FnMut() -> Result<T, ExportError>) -> Result<T> {
        let mut own = Self::new(self.timeout, self.tell);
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
                    (self.tell)("note", &"the connection is back");
                    return Ok(());
                }
                Err(again) => error = again,
            }
        }
    }

    fn wait(&mut self, error: ExportError, commits: u64) -> Result<()> {
        let Some(cause) = error.outage() else { return Err(error.into()) };
        self.began.take_if(|(_, earlier)| *earlier != commits);
        let (began, _) = *self.began.get_or_insert_with(|| {
            (self.tell)("warning", &format_args!("{cause}; trying again for {:.0?}", self.timeout));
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
