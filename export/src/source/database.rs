//! A database's table as the source: each row that is new or changed, as a JSON record.

use ahash::AHashMap;
use linerate_wire::Envelope;
use twox_hash::XxHash3_64;

use super::input_table::{DatabaseInput, InputTable};
use crate::checkpoint::{Marks, SinceMark};
use crate::definition::Definition;
use crate::destination::{Origin, stored_checkpoint};
use crate::error::{IoContext, Result};
use crate::format::{Reader, W3cHeader};
use crate::pipeline::{Export, Record, Settings};
use crate::target::Target;

/// Up to this many rows with the highest value are remembered, so that later ones with it are found.
const TIED_ROWS_MAX: usize = 10_000;
/// The clock and the caller are asked once in this many rows.
const ROWS_PER_LOOK: u64 = 256;

pub struct DatabaseExport {
    export: Export,
    input: DatabaseInput,
    table: InputTable,
    notes: Vec<String>,
}

/// Where one reading of the table has got to.
struct Reading {
    /// With the rows that have been read so far.
    mark: Option<SinceMark>,
    /// How often the table already has each row that is read again, by its hash.
    exported: AHashMap<u64, usize>,
    /// Rows are numbered over all runs.
    number: i64,
    unlooked: u64,
}

impl DatabaseExport {
    /// `definition` is of JSON files. If it has no columns, a new table gets those of the input.
    pub fn open(
        target: &Target,
        input: &DatabaseInput,
        mut definition: Definition,
        settings: Settings,
    ) -> Result<Self> {
        let table = InputTable::open(input).reading(&input.shown())?;
        if definition.columns.0.is_empty() {
            match stored_checkpoint(target)?
                .filter(|stored| stored.commit > 0 && stored.input_table.is_some())
            {
                Some(stored) => definition.columns = stored.definition.columns,
                None => definition = table.with_all_columns(definition),
            }
        }
        let input_table = Some((input.table.clone(), input.since_column.to_lowercase()));
        let mut export =
            Export::open(target, Reader::new(definition, None)?, settings, input_table)?;
        export.add_file_name(input.table.clone());
        Ok(Self { export, input: input.clone(), table, notes: Vec::new() })
    }

    /// After an [outage](crate::ExportError::is_outage) of either side, it goes on from the last commit.
    pub fn reconnect(&mut self) -> Result<()> {
        self.table = InputTable::open(&self.input).reading(&self.input.shown())?;
        self.export.reconnect()
    }

    pub fn export(&self) -> &Export {
        &self.export
    }

    /// What the last reading could not see.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Exports what has changed, for as long as `goes_on` says so. Returns whether it reached the end.
    pub fn run(&mut self, mut goes_on: impl FnMut(&Export) -> bool) -> Result<bool> {
        let (mark, export) = (self.export.marks().since.clone(), &mut self.export);
        let query = self.table.query_after(mark.as_ref());
        let mut reading = Reading::after(mark, export.totals().read);
        let mut outcome = Ok(true);
        let read = self.table.connection.for_each_row(&query, &mut |row| {
            outcome = reading.take(
                export,
                row[0].unwrap_or_default(),
                row[1].unwrap_or_default(),
                &mut goes_on,
            );
            matches!(outcome, Ok(true))
        });
        if !outcome? {
            return Ok(false);
        }
        read.reading(&self.input.shown())?;
        reading.commit(export)?;
        let column = &self.input.since_column;
        let has_nulls = self.table.has_rows_without_since().reading(&self.input.shown())?;
        self.notes = Vec::from_iter(
            has_nulls.then(|| format!("Rows in which `{column}` is null are not exported.")),
        );
        self.notes.extend(reading.mark.filter(|mark| mark.rows.is_none()).map(|SinceMark { value, .. }| {
            format!("Over {TIED_ROWS_MAX} rows have the highest `{column}`, {value}. A later run will miss any more with that value.")
        }));
        Ok(true)
    }
}

impl Reading {
    fn after(mark: Option<SinceMark>, rows_read: u64) -> Self {
        let mut exported = AHashMap::new();
        mark.iter()
            .flat_map(|mark| mark.rows.iter().flatten())
            .for_each(|hash| *exported.entry(*hash).or_default() += 1);
        Self { mark, exported, number: rows_read as i64, unlooked: 0 }
    }

    /// Returns whether to go on. It commits only between two values, since rows with one value come in any order.
    fn take(
        &mut self,
        export: &mut Export,
        value: &str,
        row: &str,
        goes_on: &mut impl FnMut(&Export) -> bool,
    ) -> Result<bool> {
        let is_new_value = self.mark.as_ref().is_none_or(|mark| mark.value != value);
        self.unlooked += 1;
        if self.unlooked >= ROWS_PER_LOOK
            && (is_new_value || self.unlooked.is_multiple_of(ROWS_PER_LOOK))
        {
            let is_stopping = !goes_on(export);
            if is_new_value {
                self.unlooked = 0;
                if is_stopping || export.is_due() {
                    self.commit(export)?;
                }
                if is_stopping {
                    return Ok(false);
                }
            }
        }
        let hash = XxHash3_64::oneshot(row.as_bytes());
        if let Some(count) =
            self.exported.get_mut(&hash).filter(|count| !is_new_value && **count > 0)
        {
            *count -= 1;
            return Ok(true);
        }
        self.mark.take_if(|_| is_new_value);
        let mark = self
            .mark
            .get_or_insert_with(|| SinceMark { value: value.to_owned(), rows: Some(Vec::new()) });
        mark.rows.take_if(|rows| rows.len() >= TIED_ROWS_MAX);
        mark.rows.iter_mut().for_each(|rows| rows.push(hash));
        self.number += 1;
        let (origin, envelope, heading) = (
            Origin { part: 0, position: self.number },
            &Envelope::default(),
            &W3cHeader::default(),
        );
        export
            .add(&Record { origin, value: row.as_bytes(), envelope, heading, written_by: None })
            .map(|_| true)
    }

    fn commit(&self, export: &mut Export) -> Result<()> {
        export.commit(Marks { since: self.mark.clone(), ..Marks::default() })
    }
}
