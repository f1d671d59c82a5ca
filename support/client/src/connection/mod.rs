//! One pipelined connection to one broker, and its SASL session.

mod login;
mod pipeline;
mod reply;
mod session;

pub use pipeline::Connection;
pub use reply::Reply;
