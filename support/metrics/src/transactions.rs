//! How many of a run's transactions were committed or aborted, and how long commits took.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::latency::{Latency, LatencyKind};
use crate::units::{count, duration};

/// Counted over the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TransactionFacts {
    pub committed: u64,
    /// Aborted on purpose, as `--abort-share` asks.
    pub aborted: u64,
    pub aborted_records: u64,
    /// From the request to commit until its answer, for those in the window.
    pub commit_us: Latency,
}

impl TransactionFacts {
    pub fn plus(self, other: Self) -> Self {
        let decode = |facts: &Self| facts.commit_us.decode().unwrap_or_default();
        let mut commits = decode(&self);
        commits.add(&decode(&other));
        Self {
            committed: self.committed.saturating_add(other.committed),
            aborted: self.aborted.saturating_add(other.aborted),
            aborted_records: self.aborted_records.saturating_add(other.aborted_records),
            commit_us: commits.summary(LatencyKind::OpenLoop),
        }
    }
}

impl fmt::Display for TransactionFacts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} committed", count(self.committed))?;
        if let Some((p50, p99)) = self.commit_us.p50.zip(self.commit_us.p99) {
            write!(formatter, " (p50 {}, p99 {})", duration(p50), duration(p99))?;
        }
        if self.aborted > 0 {
            let [aborted, records] = [self.aborted, self.aborted_records].map(count);
            write!(formatter, ", and {aborted} aborted with {records} records")?;
        }
        Ok(())
    }
}
