//! What the server keeps for each client connection: its input, its replies and their memory.

mod budget;
mod input;
mod replies;
mod state;

pub(crate) use budget::Budget;
pub(crate) use input::{Input, Next};
pub(crate) use replies::Replies;
pub(crate) use state::{Connection, ConnectionId, PROGRESS_BYTES, State};
