//! `ab`: two sides in turns, until their comparison is decided or the time is spent.

mod side;
mod switch;
mod turns;

pub use side::AbSide;
pub use turns::{AbOutcome, AbTest};
