//! Implements [`Destination`] for a database. It loads one buffer while the next is filled.

use std::io;
use std::mem::take;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::checkpoints::{Checkpoints, find_table};
use super::loader::{Loader, RejectedRow};
use super::setup::{Prepared, REJECTED_TABLE, Setup};
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::destination::interface::{
    Claim, Destination, PartitionRows, Refusals, RejectedRecord, RowForm, Stored,
};
use crate::destination::pages::PlainPages;
use crate::destination::rows::Rows;
use crate::error::{IoContext, Result};
use crate::resources::Resources;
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
    missing_commit: Option<u64>,
    checkpoints: Checkpoints,
    checkpoint: Checkpoint,
    /// For messages.
    location: PathBuf,
    resources: Arc<Resources>,
    /// These wait for the next load.
    file_names: Vec<String>,
    rejected: Vec<RejectedRow>,
    rejected_bytes: usize,
}

impl SqlTable {
    pub(crate) fn open(target: &Target, wanted: &Checkpoint, claim: Claim) -> Result<Self> {
        let ((mut connection, table), location) = (find_table(target)?, target.shown());
        let checkpoints = Checkpoints::new(&*connection, &table, target, claim);
        let setup =
            Setup { connection: &mut *connection, table: &table, wanted, location: &location };
        let Prepared { columns, latest, checkpoint, is_emptied } = setup.prepare(&checkpoints)?;
        let loader = Loader {
            rejected_table: table.beside(&*connection, REJECTED_TABLE).quoted,
            connection,
            definition: wanted.definition.clone(),
            name: table.name,
            table: table.quoted,
            columns,
            latest,
            file_names: Vec::new(),
            is_in_transaction: false,
            refusals: Refusals::default(),
        };
        Ok(Self {
            loader: Arc::new(Mutex::new(loader)),
            loading: None,
            transaction_began: None,
            missing_commit: is_emptied.then_some(checkpoint.commit),
            checkpoints,
            checkpoint,
            location,
            resources: Arc::clone(&target.resources),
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
        let (loader, file_names, rejected) =
            (Arc::clone(&self.loader), take(&mut self.file_names), take(&mut self.rejected));
        self.rejected_bytes = 0;
        self.transaction_began.get_or_insert_with(Instant::now);
        self.loading = Some(thread::spawn(move || {
            let mut loader = loader.lock().expect(NO_PANIC);
            loader.file_names.extend(file_names);
            loader.load(&rows, rejected)
        }));
        Ok(())
    }
}

impl Destination for SqlTable {
    fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    fn missing_commit(&self) -> Option<u64> {
        self.missing_commit
    }

    fn add_file_name(&mut self, name: &str) {
        self.file_names.push(name.to_owned());
    }

    fn row_form(&self) -> RowForm {
        RowForm {
            encoder: Box::new(PlainPages),
            partition_naming: None,
            takes_tombstones: self.checkpoint.latest_by.is_some(),
            buffer_bytes: BUFFER_BYTES,
        }
    }

    fn write(&mut self, mut partitions: Vec<PartitionRows>, _are_last: bool) -> Result<()> {
        self.start_loading(partitions.pop().map(|only| only.rows).unwrap_or_default())
    }

    fn take_refusals(&mut self) -> Result<Refusals> {
        self.finish_loading().map(|()| take(&mut self.loader().refusals))
    }

    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()> {
        let row = RejectedRow::new(rejected, &self.checkpoint.definition);
        self.rejected_bytes += row.bytes();
        self.rejected.push(row);
        if self.rejected_bytes < self.resources.share_of(BUFFER_BYTES) {
            Ok(())
        } else {
            self.start_loading(Rows::default())
        }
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
        (self.checkpoint, self.transaction_began) = (next, None);
        Ok(Stored::default())
    }
}
