//! Each broker's own figures, as its clients see them.

mod facts;
mod series;
mod tally;
mod tcp;
mod totals;

pub use facts::{BrokerFlow, BrokerPoint, RequestSplit};
pub use tally::Answer;
pub(crate) use tally::{BrokerTallies, BrokerTally};
pub use tcp::TcpFacts;
pub use totals::BrokerTotals;
