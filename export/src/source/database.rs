//! A database's table as the source: each row that is new or changed, as a JSON record.

use std::io;

use ahash::AHashMap;
use linerate_wire::Envelope;
use twox_hash::XxHash3_64;

use super::input_table::{DatabaseInput, InputTable};
use crate::checkpoint::{Marks, SinceMark};
use crate::database::connect;
use crate::definition::Definition;
use crate::destination::{Origin, stored_checkpoint};
use crate::error::{ExportError, IoContext, Result};
use crate::format::{Reader, W3cHeader};
use crate::limits::COLUMNS_MAX;
use crate::pipeline::{Export, Record, Settings};
use crate::target::Target;

/// Up to this many rows with the highest value are remembered, so that later ones with it are found.
const TIED_ROWS_MAX: usize = 10_000;
/// The clock and the caller are asked once in this many rows.
const ROWS_PER_CHECK: u64 = 256;

pub struct DatabaseExport {
    export: Export,
    input: DatabaseInput,
    table: InputTable,
    /// About columns that the table lacks, though none were chosen.
    columns_note: Option<String>,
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
    rows_since_check: u64,
}

impl DatabaseExport {
    /// `definition` is of JSON files. If it has no columns, a new table gets those of the input.
    pub fn open(
        target: &Target,
        input: &DatabaseInput,
        mut definition: Definition,
        settings: Settings,
    ) -> Result<Self> {
        let mut table = InputTable::open(input).reading(&input.shown())?;
        if let Some(name) = &target.table
            && table.is(&target.to, name).writing(&target.shown())?
        {
            return Err(ExportError::Definition(
                "the export would write the table that it reads; name another with --to-table"
                    .to_owned(),
            ));
        }
        let mut columns_note = None;
        if definition.columns.0.is_empty() {
            let stored = stored_checkpoint(target)?
                .filter(|stored| stored.commit > 0 && stored.input_table.is_some());
            match &stored {
                Some(stored) => definition.columns = stored.definition.columns.clone(),
                None => definition = table.with_all_columns(definition),
            }
            table.keeps_text_form = target.table.is_some();
            let left_out = table.left_out_of(&definition).join(", ");
            if !left_out.is_empty() && stored.is_none() && target.table.is_some() {
                return Err(ExportError::Definition(format!(
                    "a copy has up to {COLUMNS_MAX} columns, and would lose {left_out}; choose the columns with --column"
                )));
            }
            columns_note = (!left_out.is_empty())
                .then(|| format!("These columns of the input have none in the table: {left_out}."));
        }
        let input_table =
            Some((table.full_name().reading(&input.shown())?, input.since_column.to_lowercase()));
        let mut export =
            Export::open(target, Reader::new(definition, None)?, settings, input_table)?;
        export.add_file_name(input.table.clone());
        Ok(Self { export, input: input.clone(), table, columns_note, notes: Vec::new() })
    }

    /// After an [outage](crate::ExportError::is_outage) of either side, it goes on from the last commit.
    pub fn reconnect(&mut self) -> Result<()> {
        self.table.connection = connect(&self.input.url).reading(&self.input.shown())?;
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
        self.notes = self.notes_at(reading.mark).reading(&self.input.shown())?;
        Ok(true)
    }

    fn notes_at(&mut self, mark: Option<SinceMark>) -> io::Result<Vec<String>> {
        let (column, mut notes) =
            (&self.input.since_column, Vec::from_iter(self.columns_note.clone()));
        if self.table.has_rows_without_since()? {
            notes.push(format!("Rows in which `{column}` is null are not exported."));
        }
        let Some(mark @ SinceMark { value, rows }) = &mark else { return Ok(notes) };
        if !self.table.reaches(mark)? {
            notes.push(format!(
                "No row's `{column}` reaches {value}, which has been exported. If the input began again, its lower rows are missed; export to a new table."
            ));
        } else if rows.is_none() {
            notes.push(format!("Over {TIED_ROWS_MAX} rows have the highest `{column}`, {value}. A later run will miss any more with that value."));
        }
        Ok(notes)
    }
}

impl Reading {
    fn after(mark: Option<SinceMark>, rows_read: u64) -> Self {
        let mut exported = AHashMap::new();
        mark.iter()
            .flat_map(|mark| mark.rows.iter().flatten())
            .for_each(|hash| *exported.entry(*hash).or_default() += 1);
        Self { mark, exported, number: rows_read as i64, rows_since_check: 0 }
    }

    /// Returns whether to go on. It commits only between two values, since rows with one value come in
    /// any order. What it has read when it stops among them is read again.
    fn take(
        &mut self,
        export: &mut Export,
        value: &str,
        row: &str,
        goes_on: &mut impl FnMut(&Export) -> bool,
    ) -> Result<bool> {
        let is_new_value = self.mark.as_ref().is_none_or(|mark| mark.value != value);
        self.rows_since_check += 1;
        if self.rows_since_check >= ROWS_PER_CHECK
            && (is_new_value || self.rows_since_check.is_multiple_of(ROWS_PER_CHECK))
        {
            let is_stopping = !goes_on(export);
            if is_new_value {
                self.rows_since_check = 0;
                if is_stopping || export.is_due() {
                    self.commit(export)?;
                }
            }
            if is_stopping {
                return Ok(false);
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
