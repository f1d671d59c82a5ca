use std::fs;

use linerate_storage::{Committed, Directory, GroupOffsets, StorageError};

#[test]
fn a_directory_has_one_user_at_a_time_and_keeps_its_catalog() {
    let folder = tempfile::tempdir().unwrap();
    let (directory, mut catalog) = Directory::open(folder.path()).unwrap();
    assert!(matches!(Directory::open(folder.path()), Err(StorageError::Locked(_))));
    catalog.insert("logs", 3, 2);
    directory.save(&catalog).unwrap();
    drop(directory);
    let (_, reopened) = Directory::open(folder.path()).unwrap();
    assert_eq!(
        reopened.get("logs").unwrap().partition(2),
        catalog.get("logs").unwrap().partition(2)
    );
}

#[test]
fn the_lock_lasts_as_long_as_a_ring_that_may_write() {
    let folder = tempfile::tempdir().unwrap();
    let ring = linerate_ring::Ring::<()>::new(None).unwrap();
    Directory::open(folder.path()).unwrap().0.files(&ring).unwrap();
    assert!(std::fs::File::open(folder.path().join("lock")).unwrap().try_lock().is_err());
    drop(ring);
    assert!(Directory::open(folder.path()).is_ok());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("catalog.json");
    let json = r#"{"format":2,"topics":[]}"#;
    fs::write(&path, json).unwrap();
    assert!(matches!(
        Directory::open(folder.path()),
        Err(StorageError::NewerFormat { found: 2, .. })
    ));
    assert_eq!(fs::read_to_string(path).unwrap(), json);
}

#[test]
fn a_log_without_its_catalog_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("log")).unwrap();
    fs::write(folder.path().join("log/00000000.segment"), "records").unwrap();
    assert!(matches!(Directory::open(folder.path()), Err(StorageError::Unreadable { .. })));
}

#[test]
fn the_journal_of_offsets_stays_small_and_tells_a_torn_end_from_damage() {
    let folder = tempfile::tempdir().unwrap();
    let (directory, mut catalog) = Directory::open(folder.path()).unwrap();
    catalog.insert("logs", 500, 1);
    let mut offsets = GroupOffsets::load(&directory, &catalog).unwrap();
    for offset in 0..40 {
        let all = (0..500).map(|partition| Committed {
            topic: 0,
            partition,
            offset,
            metadata: String::new(),
        });
        offsets.commit(&directory, "a\ngroup", all.collect()).unwrap();
    }
    let path = folder.path().join("offsets.jsonl");
    let journal = fs::read(&path).unwrap();
    assert!(journal.len() < 350_000);
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        GroupOffsets::load(&directory, &catalog)
            .map(|offsets| offsets.get("a\ngroup", 0, 499).unwrap().offset)
    };
    assert_eq!(load(&journal).unwrap(), 39);
    assert_eq!(load(&journal[..journal.len() - 9]).unwrap(), 38);
    assert!(matches!(load(&journal[1..]), Err(StorageError::DamagedLine { line: 1, .. })));
    assert!(matches!(load(&[0; 100]), Err(StorageError::DamagedLine { line: 1, .. })));
    let flipped = String::from_utf8(journal).unwrap().replacen("\"offset\":38", "\"offset\":39", 1);
    assert!(matches!(load(flipped.as_bytes()), Err(StorageError::DamagedLine { .. })));
}
