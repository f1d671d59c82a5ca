//! `report.html`: the page of one run.

mod brokers;
mod charts;
mod facts;
mod groups;
mod limits;
mod links;
mod page;
mod points;
mod scraped;
mod search;
mod series;

pub use links::REPORT_FILE;
pub use page::of_result;
pub(super) use points::{percentile_points, rate_points, run_seconds};
