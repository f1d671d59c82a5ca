//! A database's table as the source: each row that is new or changed, as a JSON record.

use std::io;

use linerate_wire::Envelope;

use super::horizon::{Horizon, Obstacle, find_horizon};
use super::input_table::{DatabaseInput, InputTable};
use super::reading::{InputRow, RECENT_ROWS_MAX, Reading};
use crate::checkpoint::Marks;
use crate::checkpoint::recent_rows::RecentRows;
use crate::database::Purpose;
use crate::definition::Definition;
use crate::destination::{Origin, stored_checkpoint};
use crate::error::{ExportError, IoContext, Result};
use crate::format::{Reader, TimeOptions, W3cHeader};
use crate::limits::COLUMNS_MAX;
use crate::pipeline::{Export, Record, Settings};
use crate::rejection::Reason;
use crate::target::Target;

/// The clock and the caller are asked once in this many rows.
const ROWS_PER_CHECK: u64 = 256;

pub struct DatabaseExport {
    export: Export,
    input: DatabaseInput,
    table: InputTable,
    /// The input's number, for `Origin::part`.
    part: u32,
    notes: Vec<String>,
    gap: Option<String>,
}

/// Hands one snapshot's new rows to the export.
struct Feeder<'a> {
    export: &'a mut Export,
    reading: Reading,
    /// Of the last row. Rows are numbered over all runs.
    origin: Origin,
    rows_since_check: u64,
}

impl DatabaseExport {
    /// `definition` is of JSON files. If it has no columns, a new table gets those of the input.
    pub fn open(
        target: &Target,
        input: &DatabaseInput,
        mut definition: Definition,
        times: &TimeOptions,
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
            if let Some(lacked) = table.lacked_field(&definition).filter(|_| !left_out.is_empty()) {
                return Err(ExportError::Definition(format!(
                    "the input has lost the column for `{lacked}` and has the new {left_out}, so a renamed column's values would be lost; export to a new table, or name the table's columns with --column to go on without them"
                )));
            }
            columns_note = (!left_out.is_empty())
                .then(|| format!("These columns of the input have none in the table: {left_out}."));
        }
        let input_table =
            Some((table.full_name().reading(&input.shown())?, input.since_column.to_lowercase()));
        let mut export = Export::open(
            target,
            Reader::new(definition, None)?.with_times(times)?,
            settings,
            input_table,
        )?;
        if !export.stores_records() {
            table.narrow_to(export.definition());
        }
        let part = export.add_file_name(input.table.clone());
        let notes = Vec::from_iter(columns_note);
        Ok(Self { export, input: input.clone(), table, part, notes, gap: None })
    }

    /// After an [outage](crate::ExportError::is_outage) of either side, it goes on from the last commit.
    pub fn reconnect(&mut self) -> Result<()> {
        self.table.connection = self.input.connect().reading(&self.input.shown())?;
        self.export.reconnect()
    }

    pub fn export(&self) -> &Export {
        &self.export
    }

    /// About columns that the table lacks, though none were chosen.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Why the table does not have all of the input's rows after a run to the end, and the cure.
    pub fn gap(&self) -> Option<&str> {
        self.gap.as_deref()
    }

    /// Exports what has changed, for as long as `goes_on` says so. Returns whether it reached the end.
    pub fn run(&mut self, mut goes_on: impl FnMut(&Export) -> bool) -> Result<bool> {
        let shown = self.input.shown();
        let (horizon, reading) = self.begin(&mut goes_on).reading(&shown)?;
        let queries = self.table.queries(
            reading.since(),
            horizon.settled.as_deref(),
            reading.earlier_columns(),
        );
        let origin = Origin { part: self.part, position: self.export.totals().read as i64 };
        let mut feeder = Feeder { export: &mut self.export, reading, origin, rows_since_check: 0 };
        for query in queries {
            let mut outcome = Ok(true);
            let read = self.table.connection.for_each_row(&query, &mut |values| {
                let row = InputRow {
                    value: values[0].unwrap_or_default(),
                    is_settled: values[1].is_some(),
                    text: values[2],
                    earlier_text: values[values.len() - 1],
                };
                outcome = feeder.take(&row, &mut goes_on);
                matches!(outcome, Ok(true))
            });
            if !outcome? {
                return Ok(false);
            }
            read.reading(&shown)?;
        }
        let mut reading = feeder.reading;
        self.gap = self.find_gap(&reading, horizon.obstacle).reading(&shown)?;
        if let Some(mark) = reading.since() {
            let witness = self.table.witness(&mark.value).reading(&shown)?;
            reading.set_witness(witness);
        }
        self.table.connection.execute("COMMIT").reading(&shown)?;
        self.export.commit(reading.final_marks(self.table.read_columns.clone()))?;
        Ok(true)
    }

    /// It ends inside the snapshot that is to be read.
    fn begin(
        &mut self,
        goes_on: &mut impl FnMut(&Export) -> bool,
    ) -> io::Result<(Horizon, Reading)> {
        let mut marks = self.export.marks().clone();
        // Earlier releases did not count the settled rows, but cannot have had more than they read.
        let settled_rows = self.export.totals().read;
        marks.recent.get_or_insert_with(|| RecentRows { settled_rows, ..RecentRows::default() });
        loop {
            let since = marks.since.as_ref();
            let earlier = marks.recent.as_ref().and_then(|recent| recent.candidate.clone());
            let waits = &mut || goes_on(&self.export);
            let mut horizon = find_horizon(&mut self.table, &self.input, since, earlier, waits)?;
            self.table.connection.begin(Purpose::Snapshot)?;
            let settled_rows = self.table.count_settled(since)?;
            let mut reading = Reading::after(&marks, settled_rows, horizon.candidate.take());
            if let Some(stored) = marks.recent.as_ref().and_then(|recent| recent.witness.as_ref())
                && let Some(now) = self.table.witness(&stored.value)?
            {
                reading.check_witness(&now);
            }
            let target = self.export.target();
            if target.allows_missing_rows && target.latest_by.is_none() {
                reading.accept_losses();
            }
            // Earlier releases took the highest value for their mark. Its losses go on, so they
            // cannot be accepted yet.
            if let Some(mark) = since
                && self.table.is_in_the_future(&mark.value)?
            {
                reading.note_future_mark();
            }
            let is_whole = reading.missed_rows() == 0 && !reading.had_future_mark();
            if is_whole || target.latest_by.is_none() {
                return Ok((horizon, reading));
            }
            // A table of the latest rows can take all of them again, and so gets those that were missed.
            self.table.connection.execute("COMMIT")?;
            marks = Marks::default();
        }
    }

    fn find_gap(&mut self, reading: &Reading, obstacle: Obstacle) -> io::Result<Option<String>> {
        let column = &self.input.since_column;
        if reading.had_future_mark() {
            return Ok(Some(format!(
                "An earlier run exported a row whose `{column}` was in the future, so changes before that time are missed. \
                 Export to a new table. Once that time has passed, --allow-missing-rows accepts the loss."
            )));
        }
        if reading.missed_rows() > 0 {
            return Ok(Some(format!(
                "The table lacks at least {} of the input's rows, whose `{column}` was lower than what had been exported before they came. \
                 Export to a new table, with a --since-column that the database sets at each change, or a larger --since-overlap. \
                 Or accept the loss with --allow-missing-rows.",
                reading.missed_rows()
            )));
        }
        if let Some(mark) = reading.since().filter(|_| !reading.has_seen_a_value)
            && self.table.highest(&self.table.compared(">=", &mark.value), 0)?.is_none()
            && let Some(highest) = self.table.highest(&self.table.beyond(None), 0)?
        {
            return Ok(Some(format!(
                "The input's highest `{column}` is {highest}, and {} has been exported. If the input began again, its rows are missed; export to a new table.",
                mark.value
            )));
        }
        if reading.left_out_nulls > 0 && reading.waiting_rows == 0 {
            return Ok(Some(format!(
                "The table lacks {} of the input's rows whose `{column}` is null. Such rows are never settled, and the export remembers only {RECENT_ROWS_MAX}. \
                 Give them a `{column}` as if they had just changed, or export to a new table by a column that every row has.",
                reading.left_out_nulls
            )));
        }
        let cause = match obstacle {
            Obstacle::Values => format!(
                "more rows may yet get their `{column}`, or it is in the future. Use a finer column"
            ),
            Obstacle::OpenTransaction => {
                "an open transaction may still add rows before them. Let it end, or raise --timeout"
                    .to_owned()
            }
            Obstacle::Rights => {
                "this user cannot see which transactions are open. Grant it PROCESS".to_owned()
            }
        };
        Ok((reading.waiting_rows > 0).then(|| {
            format!(
                "{} of the input's rows wait for a later run. The export remembers up to {RECENT_ROWS_MAX} rows that are not settled, and {cause}.",
                reading.waiting_rows
            )
        }))
    }
}

impl Feeder<'_> {
    /// Returns whether to go on. What has been read since the last commit is read again if it stops.
    fn take(
        &mut self,
        row: &InputRow<'_>,
        goes_on: &mut impl FnMut(&Export) -> bool,
    ) -> Result<bool> {
        self.rows_since_check += 1;
        if self.rows_since_check >= ROWS_PER_CHECK {
            let can_commit = self.reading.can_commit_before(row);
            let is_stopping = (can_commit || self.rows_since_check.is_multiple_of(ROWS_PER_CHECK))
                && !goes_on(self.export);
            if can_commit {
                self.rows_since_check = 0;
                if is_stopping || self.export.is_due() {
                    self.export.commit(self.reading.marks_so_far())?;
                }
            }
            if is_stopping {
                return Ok(false);
            }
        }
        if self.reading.take(row) {
            self.add(row)?;
        }
        Ok(true)
    }

    fn add(&mut self, row: &InputRow<'_>) -> Result<()> {
        self.origin.position += 1;
        let Some(text) = row.text else {
            let detail = format!(
                "the row whose since-column is `{}` is longer than a record or the server's max_allowed_packet",
                row.value
            );
            return self.export.reject(self.origin, None, &Reason::TooLarge.because(detail));
        };
        let record = Record {
            origin: self.origin,
            value: text.as_bytes(),
            envelope: &Envelope::default(),
            heading: &W3cHeader::default(),
            written_by: None,
        };
        self.export.add(&record).map(drop)
    }
}
