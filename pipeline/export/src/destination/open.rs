//! Chooses the destination for `--to`.

use super::codec::Codec;
use super::folder::{self, Folder};
use super::interface::{Claim, Destination};
use super::sql::{self, SqlTable};
use super::store::{self, StoreTable};
use super::table_files::{Layout, REJECTED_FOLDER};
use crate::backend::{Backend, HAS_DATABASES, HAS_STORES};
use crate::checkpoint::Checkpoint;
use crate::database::connect;
use crate::definition::Definition;
use crate::error::{IoContext, Result};
use crate::target::Target;

/// `wanted` is the checkpoint that a new table would have.
pub(crate) fn open(
    target: &Target,
    wanted: &Checkpoint,
    codec: Codec,
    claim: Claim,
) -> Result<Box<dyn Destination>> {
    Ok(match target.backend()? {
        Backend::Folder => Box::new(Folder::open(target, wanted, codec)?),
        Backend::S3 | Backend::Hdfs if HAS_STORES => {
            Box::new(StoreTable::open(store::connect(target)?, target, wanted, codec, claim)?)
        }
        Backend::Postgres | Backend::Mysql if HAS_DATABASES => {
            let connection = connect(&target.to).writing(&target.shown())?;
            Box::new(SqlTable::open(connection, target, wanted, claim)?)
        }
        other @ (Backend::S3 | Backend::Hdfs | Backend::Postgres | Backend::Mysql) => {
            return Err(other.not_built());
        }
    })
}

/// A checkpoint with the options of the table that is there, if any. It disturbs no running export.
pub(crate) fn stored_checkpoint(target: &Target) -> Result<Option<Checkpoint>> {
    match target.backend()? {
        Backend::Folder => folder::stored_checkpoint(&target.to),
        Backend::S3 | Backend::Hdfs if HAS_STORES => {
            store::stored_checkpoint(store::connect(target)?, target)
        }
        Backend::Postgres | Backend::Mysql if HAS_DATABASES => sql::stored_checkpoint(target),
        other @ (Backend::S3 | Backend::Hdfs | Backend::Postgres | Backend::Mysql) => {
            Err(other.not_built())
        }
    }
}

/// Where the rejected records and the checkpoint are, for messages.
pub(crate) fn places_of(target: &Target) -> [String; 2] {
    if target.backend().is_ok_and(Backend::is_database) {
        return [sql::REJECTED_TABLE, sql::CHECKPOINT_TABLE]
            .map(|name| format!("the table {name}"));
    }
    [REJECTED_FOLDER, &Layout::new(target.worker).checkpoint()]
        .map(|name| target.shown().join(name).display().to_string())
}

/// The definition of the table at `target`, or `wanted` if there is no table yet. Fails if the two
/// differ.
pub fn definition_of(target: &Target, wanted: Option<Definition>) -> Result<Option<Definition>> {
    match (stored_checkpoint(target)?, wanted) {
        (Some(stored), Some(wanted)) if stored.applies_to(&wanted) => {
            // How a record is parsed changes no column, and only a descriptor set could complete the
            // message's name.
            let made = stored.definition.clone();
            let are_both_lines = made.format.is_plain_lines() && wanted.format.is_plain_lines();
            let definition = Definition {
                source: wanted.source,
                format: if are_both_lines { made.format } else { wanted.format },
                partition_by: wanted.partition_by,
                columns: wanted.columns,
                ..made
            };
            let wanted = Checkpoint { definition, ..stored.clone() };
            stored.check_is_like(&wanted, &target.shown()).map(|()| Some(wanted.definition))
        }
        (stored, wanted) => Ok(wanted.or(stored.map(|stored| stored.definition))),
    }
}
