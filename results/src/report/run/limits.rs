//! A diagnosis as a table.

use linerate_metrics::units::percent;

use crate::report::page::{Block, Table};
use crate::schema::Diagnosis;

pub(super) fn limits(
    title: &str,
    Diagnosis { suspects, unmeasured, .. }: &Diagnosis,
) -> Option<Block> {
    let measured = suspects.iter().map(|suspect| {
        let load =
            if suspect.cause.is_ailment() { "found".to_owned() } else { percent(suspect.load) };
        [suspect.cause.name().to_owned(), load, suspect.evidence.clone()]
    });
    let unmeasured =
        unmeasured.iter().map(|name| [name.clone(), "unmeasured".to_owned(), String::new()]);
    Table::new(title, "", &["", "in use", "evidence"], measured.chain(unmeasured))
        .with_prose()
        .block()
}
