//! The regression gate: each metric of two results, judged against the noise between their trials.

mod comparison;
mod error;
mod interval;
mod pair;
mod row;
mod rules;
mod sequential;
mod trial_values;

pub use comparison::Comparison;
pub(crate) use comparison::RunSummary;
pub use error::CompareError;
pub(crate) use interval::Interval;
pub(crate) use pair::Pair;
pub use row::Judgement;
pub(crate) use row::Row;
pub use rules::{Criterion, GateRules, Method};
pub use sequential::pairs_needed;
