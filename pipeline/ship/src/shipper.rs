//! Runs a job's topics side by side, so that none waits for another.

use futures_util::future::join_all;
use linerate_client::block_on;

use crate::error::ShipError;
use crate::job::{Counts, Job, Observer};
use crate::lane::Lane;
use crate::shared::Shared;
use crate::state::State;

/// Returns each category's counts, and whether all that there was has been sent.
pub fn ship(job: &Job, observer: &mut dyn Observer) -> Result<(Vec<Counts>, bool), ShipError> {
    let shared = Shared::new(job, State::open(&job.state, &job.host)?, observer);
    let mut lanes = Vec::from_iter((0..job.categories.len()).map(|at| Lane::new(&shared, at)));
    if !job.follows && lanes.iter().all(Lane::has_no_input) {
        return Err(ShipError::NoFiles(job.categories[0].topic.clone()));
    }
    let mut outcomes = block_on(async { Ok(join_all(lanes.iter_mut().map(Lane::run)).await) })?;
    outcomes.extend(lanes.iter_mut().map(Lane::finish));
    outcomes.into_iter().collect::<Result<(), _>>()?;
    shared.report();
    if lanes.iter().any(Lane::has_unsent) {
        shared.warn("Some lines have not been sent. Keep their files until the next start.");
    }
    Ok((shared.counts(), !shared.is_stopped.get()))
}
