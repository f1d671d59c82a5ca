use std::fs;

use linerate_storage::{Directory, StorageError};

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
    let ring = linerate_ring::Ring::<()>::new().unwrap();
    Directory::open(folder.path()).unwrap().0.files(&ring).unwrap();
    assert!(std::fs::File::open(folder.path().join("lock")).unwrap().try_lock().is_err());
    drop(ring);
    assert!(Directory::open(folder.path()).is_ok());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let (path, json) = (folder.path().join("catalog.json"), r#"{"format":2,"topics":[]}"#);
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
