//! Implements [`Destination`] for a database. It loads one buffer while the next is filled.

use std::io::{self, BufRead, Cursor};
use std::mem::take;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::checkpoints::{Checkpoints, find_table};
use super::columns::Content;
use super::loader::Loader;
use super::rejected::{RejectedRow, Rejections};
use super::setup::{Prepared, Setup};
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::database::{Connection, Purpose};
use crate::destination::interface::{
    Claim, Destination, PartitionRows, Refusals, RejectedBatch, RejectedRecord, RowForm, Stored,
};
use crate::destination::pages::PlainPages;
use crate::destination::rows::Rows;
use crate::error::{ExportError, IoContext, Result};
use crate::target::Target;

/// Small, so that the server soon has work, and a refused row costs little to find.
const BUFFER_BYTES: usize = 16 << 20;
/// A commit is due then, since an export that takes over waits for this one's locks.
const TRANSACTION_TIME_MAX: Duration = Duration::from_secs(5);
const NO_PANIC: &str = "a panic ends the process";

pub(crate) struct SqlTable {
    loader: Arc<Mutex<Loader>>,
    loading: Option<JoinHandle<io::Result<()>>>,
    transaction_began: Option<Instant>,
    checkpoints: Checkpoints,
    checkpoint: Checkpoint,
    /// For messages.
    location: PathBuf,
    target: Target,
    statement_bytes_max: usize,
    /// These wait for the next load.
    file_names: Vec<String>,
    rejected: Vec<RejectedRow>,
    rejected_bytes: usize,
}

impl SqlTable {
    pub(crate) fn open(
        mut connection: Box<dyn Connection>,
        target: &Target,
        wanted: &Checkpoint,
        claim: Claim,
    ) -> Result<Self> {
        let table = find_table(&mut *connection, target)?;
        let location = target.shown();
        let checkpoints = Checkpoints::new(&*connection, &table, target, claim);
        let setup =
            Setup { connection: &mut *connection, table: &table, wanted, location: &location };
        let Prepared { columns, latest, checkpoint } = setup.prepare(&checkpoints)?;
        let statement_bytes_max = connection.statement_bytes_max();
        let loader = Loader {
            rejections: Rejections::new(&*connection, &table),
            connection,
            definition: wanted.definition.clone(),
            table,
            columns,
            latest,
            file_names: Vec::new(),
            is_in_transaction: false,
            has_deleted: false,
            refusals: Refusals::default(),
        };
        Ok(Self {
            loader: Arc::new(Mutex::new(loader)),
            loading: None,
            transaction_began: None,
            checkpoints,
            checkpoint,
            location,
            target: target.clone(),
            statement_bytes_max,
            file_names: Vec::new(),
            rejected: Vec::new(),
            rejected_bytes: 0,
        })
    }

    fn finish_loading(&mut self) -> Result<()> {
        self.loading
            .take()
            .map_or(Ok(()), |loading| loading.join().expect(NO_PANIC))
            .writing(&self.location)
    }

    fn loader(&self) -> MutexGuard<'_, Loader> {
        self.loader.lock().expect(NO_PANIC)
    }

    fn start_loading(&mut self, rows: Rows) -> Result<()> {
        self.finish_loading()?;
        // Once this transaction has added rows, nothing would show that the table was emptied.
        let may_be_empty = self.checkpoint.standing.is_some_and(|standing| standing.may_be_empty);
        if self.transaction_began.is_none()
            && self.checkpoint.counters.written > 0
            && !(may_be_empty || self.target.allows_missing_rows)
        {
            self.loader().begin().writing(&self.location)?;
            self.check_has_rows()?;
        }
        let loader = Arc::clone(&self.loader);
        let file_names = take(&mut self.file_names);
        let rejected = take(&mut self.rejected);
        self.rejected_bytes = 0;
        self.transaction_began.get_or_insert_with(Instant::now);
        self.loading = Some(thread::spawn(move || {
            let mut loader = loader.lock().expect(NO_PANIC);
            loader.file_names.extend(file_names);
            loader.load(&rows, rejected)
        }));
        Ok(())
    }

    /// Earlier releases kept a table's rejected records when it was filled again. Those records have
    /// been read a second time, so a retry would double their rows.
    fn check_rejections_are_counted(&self) -> Result<()> {
        let Loader { connection, rejections, .. } = &mut *self.loader();
        // Other workers may commit meanwhile.
        connection.begin(Purpose::Snapshot).writing(&self.location)?;
        let by_reason = rejections.count_by_reason(&mut **connection).writing(&self.location)?;
        let totals = self.checkpoints.totals(&mut **connection)?;
        connection.execute("COMMIT").writing(&self.location)?;
        for (reason, stored) in by_reason {
            let counted = totals.rejected.get(&reason).copied().unwrap_or(0);
            if stored > counted {
                let path = self.location.clone();
                return Err(ExportError::StaleRejections { path, reason, stored, counted });
            }
        }
        Ok(())
    }

    fn add_rejected(&mut self, row: RejectedRow) -> Result<()> {
        self.rejected_bytes += row.line.len();
        self.rejected.push(row);
        if self.rejected_bytes < self.target.resources.share_of(BUFFER_BYTES) {
            Ok(())
        } else {
            self.start_loading(Rows::default())
        }
    }
}

impl Destination for SqlTable {
    fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    fn check_has_rows(&mut self) -> Result<()> {
        let mut loader = self.loader();
        if !loader.is_empty().writing(&self.location)?
            || self.checkpoints.allow_no_rows(&mut *loader.connection)?
        {
            return Ok(());
        }
        Err(ExportError::MissingRows {
            path: self.location.clone(),
            sign: "is empty".to_owned(),
            cure: "delete its rows from linerate_checkpoints to fill it again",
        })
    }

    fn unlock(&mut self) {
        // Either fails if the connection has, and the server then rolls back by itself.
        let _ = self.finish_loading();
        let _ = self.loader().connection.execute("ROLLBACK");
    }

    fn add_file_name(&mut self, name: &str) {
        self.file_names.push(name.to_owned());
    }

    fn stores_records(&self) -> bool {
        let is_record = |content| matches!(content, Content::RecordText | Content::RecordBytes);
        self.loader().columns.iter().any(|column| is_record(column.content))
    }

    fn row_form(&self) -> RowForm {
        RowForm {
            encoder: Box::new(PlainPages),
            partition_naming: None,
            takes_tombstones: self.checkpoint.latest_by.is_some(),
            keeps_records: false,
            buffer_bytes: BUFFER_BYTES,
        }
    }

    fn write(&mut self, mut partitions: Vec<PartitionRows>, _are_last: bool) -> Result<()> {
        self.start_loading(partitions.pop().map(|only| only.rows).unwrap_or_default())
    }

    fn take_refusals(&mut self) -> Result<Refusals> {
        self.finish_loading()?;
        self.loader().take_refusals().writing(&self.location)
    }

    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()> {
        let row = RejectedRow::new(rejected, &self.checkpoint.definition, self.statement_bytes_max);
        self.add_rejected(row)
    }

    fn keep_rejected(&mut self, reason: &str, line: &str) -> Result<()> {
        self.add_rejected(RejectedRow { reason: reason.to_owned(), line: line.to_owned() })
    }

    fn rejected_batches(&mut self) -> Result<Vec<RejectedBatch>> {
        let batches = {
            let Loader { connection, rejections, .. } = &mut *self.loader();
            rejections.batches(&mut **connection).writing(&self.location)?
        };
        // Only now is the column `id` sure to be there, which the cure needs.
        self.check_rejections_are_counted()?;
        Ok(batches)
    }

    fn take_rejected(&mut self, batch: &RejectedBatch) -> Result<Box<dyn BufRead>> {
        let loader = &mut *self.loader();
        loader.begin().writing(&self.location)?;
        let lines = loader.rejections.take(&mut *loader.connection, batch, &self.target);
        Ok(Box::new(Cursor::new(lines.writing(&self.location)?)))
    }

    fn is_full(&self) -> bool {
        self.transaction_began.is_some_and(|began| began.elapsed() >= TRANSACTION_TIME_MAX)
    }

    fn commit(&mut self, next: Checkpoint, _counters: &Counters) -> Result<Stored> {
        self.finish_loading()?;
        let mut loader = self.loader();
        loader.begin().writing(&self.location)?;
        self.checkpoints.replace(&mut *loader.connection, &next)?;
        loader.commit().writing(&self.location)?;
        drop(loader);
        self.checkpoint = next;
        self.transaction_began = None;
        Ok(Stored::default())
    }
}
