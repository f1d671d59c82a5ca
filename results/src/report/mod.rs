//! Pages of HTML, each one file that needs nothing else and runs no script.

mod axis;
pub(crate) mod comparison_text;
mod decisions;
mod history;
mod labelled;
mod line;
mod page;
mod plan_text;
mod plot;
mod run;
mod run_charts;
mod series;
mod side_by_side;

pub use decisions::{of_ceilings, of_comparison, of_plan, of_probe};
pub use history::{of_history, of_history_by};
pub use labelled::Labelled;
pub use run::{of_result, of_run};
pub use side_by_side::{SIDE_BY_SIDE_MAX, of_several, of_several_by};
