//! A commit that is cut short at each of its steps.

use std::fs;

use super::*;
use crate::counters::Counters;
use crate::destination::codec::Codec;
use crate::destination::hive::partition_folder;
use crate::destination::interface::PartitionRows;
use crate::destination::parquet::{Compressor, Schema};
use crate::destination::rows::{Origin, Rows};
use crate::destination::table_files::STAGING_FOLDER;
use crate::resources::Resources;
use crate::{Definition, Format, Source};

const FILES: [&str; 3] = [
    "k=a/part-0000000001-000000.parquet",
    "k=b/part-0000000001-000001.parquet",
    "_manifests/0000000001.json",
];

fn definition() -> Definition {
    let partition_by = "k=$.k".parse().unwrap();
    let columns = Default::default();
    Definition {
        partition_by,
        columns,
        ..Definition::new(Source::Topic("logs".into()), Format::Json)
    }
}

fn open(root: &Path) -> Result<Table> {
    Table::open(root, Layout::default(), &Checkpoint::new(definition()))
}

/// A table with two files staged, and what would commit them.
fn staged(root: &Path) -> (Table, Manifest, Checkpoint) {
    let table = open(root).unwrap();
    let mut stage = table.stage();
    let schema = Schema::new(&definition(), Codec::Snappy);
    let mut encoder = Compressor::new(Codec::Snappy);
    for (partition, key) in ["a", "b"].into_iter().enumerate() {
        let folder = partition_folder(&definition().partition_by.0, &[key.to_owned()]).unwrap();
        let mut rows = Rows::default();
        rows.push(Origin { part: 0, position: 0 }, b"{}", [].into_iter(), &mut encoder);
        rows.records.finish_page(&mut encoder);
        stage
            .write(
                &schema,
                vec![PartitionRows { number: partition, name: folder, rows }],
                false,
                &Resources::new(1),
            )
            .unwrap();
    }
    let counters = Counters { read: 2, written: 2, ..Counters::default() };
    let manifest = stage.finish(&counters, 1).unwrap();
    let next = Checkpoint { commit: 1, counters, ..table.checkpoint.clone() };
    (table, manifest, next)
}

/// Opens it again. Returns its rows by the checkpoint, and which of `FILES` it has.
fn recovered(root: &Path) -> (u64, [bool; 3]) {
    let table = open(root).unwrap();
    assert_eq!(fs::read_dir(root.join(STAGING_FOLDER)).unwrap().count(), 0);
    (table.checkpoint.counters.written, FILES.map(|path| root.join(path).exists()))
}

#[test]
fn before_its_checkpoint_a_commit_leaves_nothing() {
    let root = tempfile::tempdir().unwrap();
    let (table, manifest, next) = staged(root.path());
    json_file::write(&table.staged(FILES[2]), &manifest).unwrap();
    json_file::write(&root.path().join(STAGING_FOLDER).join(CHECKPOINT_FILE), &next).unwrap();
    drop(table);
    assert_eq!(recovered(root.path()), (0, [false; 3]));
}

#[test]
fn after_its_checkpoint_a_commit_is_completed() {
    for moved in 0..=FILES.len() {
        let root = tempfile::tempdir().unwrap();
        let (mut table, manifest, next) = staged(root.path());
        table.write_checkpoint(Some(&manifest), next).unwrap();
        table.move_into_place(FILES.into_iter().take(moved)).unwrap();
        drop(table);
        assert_eq!(recovered(root.path()), (2, [true; 3]), "{moved} moved");
        fs::remove_file(root.path().join(FILES[2])).unwrap();
        assert_eq!(recovered(root.path()), (2, [true, true, false]), "a taken manifest stays away");
    }
}

#[test]
fn a_committed_file_that_is_gone_is_reported() {
    let root = tempfile::tempdir().unwrap();
    let (mut table, manifest, next) = staged(root.path());
    table.write_checkpoint(Some(&manifest), next).unwrap();
    fs::remove_file(table.staged(FILES[1])).unwrap();
    drop(table);
    assert!(matches!(open(root.path()), Err(ExportError::Damaged { .. })));
}
