//! Times each member's commits: how far apart they are, and how fast it works while records wait.

use std::collections::{BTreeMap, VecDeque};

const GAPS_MAX: usize = 1000;
/// A member is busy if its commit leaves a record that has waited this long.
const BUSY_LAG_US: u64 = 500_000;

/// A member's id. `None` stands for the partitions that have no member.
pub(super) type Owner = Option<String>;

/// What one sample shows of one owner's partitions.
#[derive(Default)]
pub(super) struct Share {
    pub(super) committed: u64,
    pub(super) has_lag: bool,
    pub(super) lag_us: u64,
}

#[derive(Default)]
pub(super) struct Commits {
    /// Since when each has had records to commit, and whether a commit left it busy then.
    waiting: BTreeMap<Owner, (u64, bool)>,
    gaps_us: VecDeque<u64>,
    /// The records and the time between commits that both left it busy.
    busy: BTreeMap<Owner, (u64, u64)>,
}

impl Commits {
    /// `before_us` is the time of the sample before.
    pub(super) fn add(&mut self, shares: BTreeMap<Owner, Share>, before_us: u64, time_us: u64) {
        let earlier = std::mem::take(&mut self.waiting);
        self.busy.retain(|owner, _| shares.contains_key(owner));
        for (owner, Share { committed, has_lag, lag_us }) in shares {
            let mut waiting @ (since_us, was_busy) =
                earlier.get(&owner).copied().unwrap_or((before_us, false));
            if committed > 0 {
                self.gaps_us.push_back(time_us - since_us);
                waiting = (time_us, lag_us >= BUSY_LAG_US);
                if was_busy && lag_us >= BUSY_LAG_US {
                    let (records, busy_us) = self.busy.entry(owner.clone()).or_default();
                    *records += committed;
                    *busy_us = *busy_us + time_us - since_us;
                }
            }
            self.waiting.extend(has_lag.then_some((owner, waiting)));
        }
        self.gaps_us.drain(..self.gaps_us.len().saturating_sub(GAPS_MAX));
    }

    /// The median.
    pub(super) fn interval_us(&self) -> Option<u64> {
        let mut gaps_us = Vec::from_iter(self.gaps_us.iter().copied());
        gaps_us.sort_unstable();
        gaps_us.get(gaps_us.len() / 2).copied()
    }

    /// `None` unless it was busy for long enough that the times of the samples hardly matter.
    pub(super) fn busy_rate(&self, member: &str) -> Option<f64> {
        const BUSY_MIN_US: u64 = 2_000_000;
        let (records, busy_us) = self
            .busy
            .get(&Some(member.to_owned()))
            .filter(|(_, busy_us)| *busy_us >= BUSY_MIN_US)?;
        Some(*records as f64 * 1e6 / *busy_us as f64)
    }
}
