//! Converts the text of a record's fields to their declared types.

use linerate_wire::Envelope;

use super::attributes::time_cell;
use crate::cell::Cell;
use crate::definition::{Attribute, Field, Kind};
use crate::format::Reader;
use crate::rejection::{Reason, Rejection};

/// How much of a bad value a rejection quotes.
const QUOTED_CHARS_MAX: usize = 60;

/// A time that cannot be read usually rejects the record. Any other value that is not of its type
/// becomes null if the table keeps its text, and its field's name is returned.
#[inline]
pub(super) fn read_cells<'a>(
    Reader { definition, values, rejects_bad_times, .. }: &'a Reader,
    envelope: &Envelope<'_>,
    keeps_records: bool,
    cells: &mut Vec<Cell<()>>,
) -> Result<Vec<&'a str>, Rejection> {
    let mut mistyped = Vec::new();
    cells.clear();
    for (number, field @ Field { name, kind, .. }) in definition.fields().enumerate() {
        cells.push(match values.get(number).map(|text| (Cell::read(text, *kind), text)) {
            None => time_cell(field, envelope).unwrap_or(Cell::Null),
            Some((Some(cell), _)) => cell.map(drop),
            Some((None, text))
                if *rejects_bad_times && matches!(kind, Kind::Date | Kind::Timestamp) =>
            {
                let path = field.spelt_path();
                return Err(Reason::BadDate.because(format!(
                    "{path} is `{text:.QUOTED_CHARS_MAX$}`, and not RFC 3339, Apache's time, \
                     or a count since 1970"
                )));
            }
            Some((None, text))
                if !keeps_records || matches!(field.attribute, Some(Attribute::Header(_))) =>
            {
                return Err(Reason::Mistyped.because(format!(
                    "{} is `{text:.QUOTED_CHARS_MAX$}`, and not of the type {}",
                    field.spelt_path(),
                    kind.name()
                )));
            }
            Some((None, _)) => {
                mistyped.push(name.as_str());
                Cell::Null
            }
        });
    }
    Ok(mistyped)
}
