use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;

use super::*;
use crate::definition::Format;
use crate::format::W3cHeader;

fn open(root: &Path, threads: usize, columns: &str) -> Export {
    let partition_by = "k=k".parse().unwrap();
    let columns = columns.parse().unwrap();
    let definition =
        Definition { partition_by, columns, ..Definition::new(Source::Files, Format::Json) };
    let settings =
        Settings { codec: Codec::Snappy, commit_every: Duration::MAX, is_endless: false };
    let target = Target::new(root).with_threads(threads);
    let mut export =
        Export::open(&target, Reader::new(definition, None).unwrap(), settings, None).unwrap();
    export.add_file_name("in".to_owned());
    export
}

fn add(export: &mut Export, position: i64, text: &str) {
    let origin = Origin { part: 0, position };
    let envelope = &Envelope::default();
    let heading = &W3cHeader::default();
    export
        .add(&Record { origin, value: text.as_bytes(), envelope, heading, written_by: None })
        .unwrap();
}

/// In the order of their names.
fn files_of(root: &Path, key: i64) -> Vec<SerializedFileReader<File>> {
    let folder = root.join(format!("k={key}")).read_dir().unwrap();
    let mut paths = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    paths.sort();
    Vec::from_iter(
        paths.iter().map(|path| SerializedFileReader::new(File::open(path).unwrap()).unwrap()),
    )
}

fn rows_of(files: &[SerializedFileReader<File>]) -> impl Iterator<Item = parquet::record::Row> {
    files.iter().flat_map(|file| file.get_row_iter(None).unwrap().map(|row| row.unwrap()))
}

#[test]
fn rows_keep_their_order_through_squeezes_and_row_groups() {
    let root = tempfile::tempdir().unwrap();
    let mut export = open(root.path(), 1, "");
    // More partitions than files stay open.
    let record = |position: i64| format!("{{\"k\":{},\"n\":{position}}}", position % 130);
    for position in 0..1560 {
        add(&mut export, position, &record(position));
        match position % 520 {
            200 => assert!(export.pending.buffer.compact(export.buffer_bytes)),
            519 => export.destination.write(export.pending.buffer.drain(), false).unwrap(),
            _ => {}
        }
    }
    export.commit(Marks::default()).unwrap();
    for (key, shape) in [(0, vec![3]), (129, vec![1; 3])] {
        let files = files_of(root.path(), key);
        assert_eq!(Vec::from_iter(files.iter().map(FileReader::num_row_groups)), shape);
        let rows = rows_of(&files)
            .map(|row| (row.get_string(0).unwrap().clone(), row.get_long(2).unwrap()));
        assert!(rows.eq((key..1560).step_by(130).map(|position| (record(position), position))));
    }
}

#[test]
fn a_folder_that_is_emptied_under_an_export_stops_it() {
    let root = tempfile::tempdir().unwrap();
    let mut export = open(root.path(), 1, "");
    add(&mut export, 0, r#"{"k":1}"#);
    export.commit(Marks::default()).unwrap();
    std::fs::remove_dir_all(root.path().join("k=1")).unwrap();
    add(&mut export, 1, r#"{"k":1}"#);
    assert!(matches!(export.commit(Marks::default()), Err(ExportError::MissingRows { .. })));
}

#[test]
fn several_threads_write_what_one_does() {
    // So many copies of a long value outgrow a batch.
    let columns = String::from_iter((0..20).map(|number| format!("c{number}=text,"))) + "n=n:int";
    let export_with = |threads| {
        let root = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        let mut export = open(root.path(), threads, &columns);
        // As one of many tables it has small batches and a small buffer.
        (0..63).for_each(|_| export.target.resources.add_table());
        for position in 0..6000 {
            let (key, length) = match random.u32(..1000) {
                0 => (0, 40_000),
                1..20 => (1, 9000),
                _ => (random.u32(..8).pow(3) / 64, random.usize(..60)),
            };
            let n = random.choice(["1", "\"x\"", "NaN", "}", "2", "3"]).unwrap();
            add(
                &mut export,
                position,
                &format!("{{\"k\":{key},\"n\":{n},\"text\":\"{}\"}}", "t".repeat(length)),
            );
            if position == 4000 {
                export.commit(Marks::default()).unwrap();
            }
        }
        export.commit(Marks::default()).unwrap();
        let rows = [0, 1, 3, 5].map(|key| Vec::from_iter(rows_of(&files_of(root.path(), key))));
        let rejected =
            std::fs::read_to_string(root.path().join("_rejected/0000000001.jsonl")).unwrap();
        (
            rows,
            rejected,
            export.totals().clone(),
            export.oddities(),
            export.summary().first_rejection.clone(),
        )
    };
    let one = export_with(1);
    let several = export_with(3);
    assert_eq!(one.0.iter().map(Vec::len).sum::<usize>() as u64, one.2.written);
    assert!(one.2.written > 4000 && one.2.rejected_in_all() > 500 && one == several);
}
