//! Charts. Their marks are one SVG that stretches to any width, and their text is HTML around it.

mod axis;
mod hover;
mod line;
mod plot;

pub(super) use axis::{Axis, decades, nines};
pub(super) use line::{Colour, GREY, Line, PALETTE, RED, Stroke};
pub(super) use plot::{Cell, Plot};
