//! The checkpoints of all tables in a schema, with a row for each table and worker.
//!
//! An export *claims* its row by writing a random number into it. Each commit changes the row only
//! if it still has that number, so an export that began earlier can commit nothing more.

use std::path::{Path, PathBuf};

use super::values::json_literal;
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::database::{Connection, TableName, connect};
use crate::destination::interface::Claim;
use crate::destination::table_files::json;
use crate::error::{ExportError, IoContext, Result};
use crate::target::Target;

pub(crate) const CHECKPOINT_TABLE: &str = "linerate_checkpoints";

pub(super) struct Checkpoints {
    pub(super) table: TableName,
    /// The name of the table that is exported to, as a literal.
    subject: String,
    worker: usize,
    claim: Claim,
    /// For messages.
    location: PathBuf,
}

/// The table that `target` names.
pub(super) fn find_table(connection: &mut dyn Connection, target: &Target) -> Result<TableName> {
    let name = target.table.as_ref().ok_or_else(|| {
        ExportError::Definition("a database needs a table's name; add --table NAME".to_owned())
    })?;
    TableName::find(connection, name).writing(&target.shown())
}

/// A checkpoint with the options of the table, if an export has written to it.
pub(crate) fn stored_checkpoint(target: &Target) -> Result<Option<Checkpoint>> {
    let mut connection = connect(&target.to).writing(&target.shown())?;
    let table = find_table(&mut *connection, target)?;
    let checkpoints = Checkpoints::new(&*connection, &table, target, Claim::first());
    for table in [&table, &checkpoints.table] {
        if table.columns(&mut *connection).writing(&checkpoints.location)?.is_empty() {
            return Ok(None);
        }
    }
    Ok(checkpoints.read(&mut *connection)?.pop().map(|(_, checkpoint)| checkpoint))
}

impl Checkpoints {
    pub(super) fn new(
        connection: &dyn Connection,
        subject: &TableName,
        target: &Target,
        claim: Claim,
    ) -> Self {
        Self {
            table: subject.beside(connection, CHECKPOINT_TABLE),
            subject: connection.literal(&subject.name),
            worker: target.worker.map_or(0, |worker| worker.index),
            claim,
            location: target.shown(),
        }
    }

    /// The condition that finds this worker's row.
    fn own_row(&self) -> String {
        format!("table_name = {} AND worker = {}", self.subject, self.worker)
    }

    /// Each worker's.
    fn read(&self, connection: &mut dyn Connection) -> Result<Vec<(usize, Checkpoint)>> {
        let query = format!(
            "SELECT concat(worker), checkpoint FROM {} WHERE table_name = {}",
            self.table.quoted, self.subject
        );
        let place = format!("the checkpoint of {}", self.location.display());
        let decode = |row: Vec<String>| {
            Ok((
                row[0].parse().unwrap_or(usize::MAX),
                json::decode(row[1].as_bytes(), Path::new(&place))?,
            ))
        };
        connection.query(&query).writing(&self.location)?.into_iter().map(decode).collect()
    }

    pub(super) fn are_none(&self, connection: &mut dyn Connection) -> Result<bool> {
        Ok(self.read(connection)?.is_empty())
    }

    /// Whether any worker's tombstones may have deleted the table's last row.
    pub(super) fn allow_no_rows(&self, connection: &mut dyn Connection) -> Result<bool> {
        let all = self.read(connection)?;
        Ok(all
            .iter()
            .any(|(_, stored)| stored.latest_by.is_some() && stored.standing().may_be_empty))
    }

    /// Of all workers together.
    pub(super) fn totals(&self, connection: &mut dyn Connection) -> Result<Counters> {
        let mut totals = Counters::default();
        self.read(connection)?.iter().for_each(|(_, stored)| totals.add(&stored.counters));
        Ok(totals)
    }

    /// For a table that has been dropped, and is to be filled again.
    pub(super) fn forget(&self, connection: &mut dyn Connection) -> Result<()> {
        let statement =
            format!("DELETE FROM {} WHERE table_name = {}", self.table.quoted, self.subject);
        connection.execute(&statement).map(drop).writing(&self.location)
    }

    /// This worker's checkpoint, if it has one. Fails if the table was made with other options.
    pub(super) fn check(
        &self,
        connection: &mut dyn Connection,
        wanted: &Checkpoint,
    ) -> Result<Option<Checkpoint>> {
        let mut own = None;
        for (worker, stored) in self.read(connection)? {
            if stored.workers.is_some() || wanted.workers.is_some() {
                stored.check_is_like(wanted, &self.location)?;
            }
            if worker == self.worker {
                own = Some(wanted.resumed(Some(stored), &self.location)?);
            }
        }
        Ok(own)
    }

    /// Returns the checkpoint to go on from. It is read after the claim, which waits for a commit
    /// that is under way.
    pub(super) fn claim(
        &self,
        connection: &mut dyn Connection,
        wanted: &Checkpoint,
    ) -> Result<Checkpoint> {
        let quoted = &self.table.quoted;
        let own_row = self.own_row();
        let claim = self.claim.writer;
        if self.claim.is_renewal {
            let query = format!("SELECT concat(claim) FROM {quoted} WHERE {own_row} FOR UPDATE");
            if connection.query(&query).writing(&self.location)?.concat() != [claim.to_string()] {
                return Err(ExportError::Locked(self.location.clone()));
            }
        }
        let statement = match self.check(connection, wanted)? {
            Some(_) => format!("UPDATE {quoted} SET claim = {claim} WHERE {own_row}"),
            None => {
                let text = json_literal(connection, &json::encode(wanted));
                format!(
                    "INSERT INTO {quoted} (table_name, worker, claim, checkpoint) VALUES ({}, {}, {claim}, {text})",
                    self.subject, self.worker
                )
            }
        };
        connection.execute(&statement).writing(&self.location)?;
        self.check(connection, wanted)?.ok_or_else(|| ExportError::Locked(self.location.clone()))
    }

    /// In the transaction of its rows. `next` must differ from what is stored, since MySQL counts
    /// only the rows that change.
    pub(super) fn replace(&self, connection: &mut dyn Connection, next: &Checkpoint) -> Result<()> {
        let quoted = &self.table.quoted;
        let own_row = self.own_row();
        let claim = self.claim.writer;
        let text = json_literal(connection, &json::encode(next));
        let statement =
            format!("UPDATE {quoted} SET checkpoint = {text} WHERE {own_row} AND claim = {claim}");
        match connection.execute(&statement).writing(&self.location)? {
            0 => Err(ExportError::Locked(self.location.clone())),
            _ => Ok(()),
        }
    }
}
