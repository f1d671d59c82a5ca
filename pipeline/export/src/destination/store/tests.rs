//! The commit protocol, on a store in memory that fails, or lets another export in, at any request.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use linerate_client::Share;

use super::interface::Store;
use super::table::Table;
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::definition::{Definition, Format, Source};
use crate::destination::interface::Claim;
use crate::destination::table_files::{Manifest, NewFile};
use crate::error::{ExportError, Result, outage};
use crate::target::Target;

type Files = Arc<Mutex<BTreeMap<String, Bytes>>>;
type Step = Box<dyn FnMut() -> io::Result<()> + Send>;

/// `step` is called before and after each change, so a change may fail with or without its effect.
struct Memory {
    files: Files,
    step: Mutex<Step>,
    ignores_conditions: bool,
}

impl Memory {
    fn new(files: &Files, step: impl FnMut() -> io::Result<()> + Send + 'static) -> Self {
        Self {
            files: Arc::clone(files),
            step: Mutex::new(Box::new(step)),
            ignores_conditions: false,
        }
    }

    fn request<T>(&self, work: impl FnOnce(&mut BTreeMap<String, Bytes>) -> T) -> io::Result<T> {
        let mut step = self.step.lock().unwrap();
        step()?;
        let outcome = work(&mut self.files.lock().unwrap());
        step().map(|()| outcome)
    }
}

impl Store for Memory {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.request(|files| {
            files
                .keys()
                .filter_map(|path| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned()))
                .collect()
        })
    }

    fn read(&self, path: &str) -> io::Result<Option<Bytes>> {
        self.request(|files| files.get(path).cloned())
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        Ok(self.read(path)?.is_some())
    }

    fn write(&self, path: &str, contents: Bytes) -> io::Result<()> {
        self.request(|files| _ = files.insert(path.to_owned(), contents))
    }

    fn create(&self, path: &str, contents: Bytes, _scratch: &str) -> io::Result<bool> {
        self.request(|files| {
            let is_free = self.ignores_conditions || !files.contains_key(path);
            files.extend(is_free.then(|| (path.to_owned(), contents)));
            is_free
        })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let Some(contents) = self.read(from)? else { return Ok(false) };
        self.request(|files| {
            let replaced = files.insert(to.to_owned(), contents.clone());
            assert!(
                !to.ends_with(".parquet") || replaced.is_none_or(|old| old == contents),
                "{to} changed"
            );
        })?;
        self.delete(from).map(|()| true)
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        self.request(|files| _ = files.remove(path))
    }

    fn delete_folder(&self, folder: &str) -> io::Result<()> {
        self.request(|files| files.retain(|path, _| !path.starts_with(&format!("{folder}/"))))
    }
}

fn open(store: Memory, worker: Option<Share>) -> Result<Table> {
    claim(store, worker, Claim::first())
}

fn claim(store: Memory, worker: Option<Share>, claim: Claim) -> Result<Table> {
    let (partition_by, columns) = Default::default();
    let definition =
        Definition { partition_by, columns, ..Definition::new(Source::Files, Format::Json) };
    let wanted =
        Checkpoint { workers: worker.map(|worker| worker.count), ..Checkpoint::new(definition) };
    let mut target = Target::new("s3://lake/t".as_ref());
    target.worker = worker;
    Table::open(Arc::new(store), &target, &wanted, claim)
}

/// Exports the numbers below `end`, each as a file, with `each` in a commit.
fn export(store: Memory, end: u64, each: u64) -> Result<()> {
    let mut table = open(store, None)?;
    while table.checkpoint().counters.read < end {
        let mut next = table.checkpoint().clone();
        let numbers = next.counters.read..end.min(next.counters.read + each);
        next.commit += 1;
        next.counters.read = numbers.end;
        let mut files = Vec::new();
        for number in numbers {
            let path = table.layout.rows("k=a/", next.commit, files.len());
            table.stage(&path, number.to_string().into())?;
            files.push(NewFile { path, records: 1, bytes: 1 });
        }
        let counters = Counters {
            read: files.len() as u64,
            written: files.len() as u64,
            ..Counters::default()
        };
        table.commit(Some(&Manifest::new(next.commit, counters, files, None)), next)?;
    }
    Ok(())
}

fn sound(files: &Files) -> Memory {
    Memory::new(files, || Ok(()))
}

fn visible(files: &Files) -> Vec<u64> {
    let files = files.lock().unwrap();
    let rows = files.iter().filter(|(path, _)| path.ends_with(".parquet"));
    rows.map(|(_, text)| str::from_utf8(text).unwrap().parse().unwrap()).collect()
}

fn assert_completes(files: &Files, step: usize) {
    export(sound(files), 9, 1).unwrap();
    assert_eq!(visible(files), Vec::from_iter(0..9), "at step {step}");
    assert!(
        !files.lock().unwrap().keys().any(|path| path.starts_with("_staging")),
        "at step {step}"
    );
}

#[test]
fn a_failure_at_any_request_leaves_each_record_once() {
    for step in 0_usize.. {
        let files = Files::default();
        let mut left = step;
        let failing = Memory::new(&files, move || match left.checked_sub(1) {
            Some(fewer) => {
                left = fewer;
                Ok(())
            }
            None => Err(outage("down")),
        });
        let outcome = export(failing, 4, 2);
        assert_completes(&files, step);
        match outcome {
            Ok(()) => return assert!(step > 50),
            Err(error) => assert!(error.is_outage(), "{error}"),
        }
    }
}

#[test]
fn a_second_export_at_any_request_leaves_each_record_once() {
    // It only claims, commits once, or commits so often that the first one's next number is free again.
    for rival_end in [0, 1, 7] {
        let mut fenced = 0;
        for step in 0..200 {
            let files = Files::default();
            let mut steps = 0..;
            let shared = Arc::clone(&files);
            let paused = Memory::new(&files, move || {
                if steps.next() == Some(step) {
                    export(sound(&shared), rival_end, 1).unwrap();
                }
                Ok(())
            });
            match export(paused, 4, 2) {
                Err(ExportError::Locked(_)) => fenced += 1,
                outcome => outcome.unwrap(),
            }
            assert_completes(&files, step);
        }
        assert!(fenced > 20, "{fenced}");
    }
}

#[test]
fn a_store_that_ignores_conditions_is_refused_and_left_empty() {
    let files = Files::default();
    let error = export(Memory { ignores_conditions: true, ..sound(&files) }, 1, 1).unwrap_err();
    assert!(
        error.to_string().contains("ignores conditional writes") && !error.is_outage(),
        "{error}"
    );
    assert!(files.lock().unwrap().is_empty());
}

#[test]
fn a_lost_or_older_commit_log_is_refused() {
    let files = Files::default();
    export(sound(&files), 1, 1).unwrap();
    let older =
        files.lock().unwrap().clone().into_iter().filter(|(path, _)| path.starts_with("_commits"));
    export(sound(&files), 2, 1).unwrap();
    files.lock().unwrap().retain(|path, _| !path.starts_with("_commits"));
    assert!(export(sound(&files), 3, 1).unwrap_err().to_string().contains("rows could be doubled"));
    files.lock().unwrap().extend(older);
    assert!(matches!(export(sound(&files), 3, 1), Err(ExportError::Damaged { .. })));
}

#[test]
fn a_table_keeps_its_number_of_workers() {
    let of = |count| Some(Share { index: 1, count });
    for (first, other) in [(None, of(2)), (of(2), None), (of(2), of(3))] {
        let files = Files::default();
        open(sound(&files), first).unwrap();
        assert!(matches!(open(sound(&files), other), Err(ExportError::Unlike { .. })));
        open(sound(&files), first).unwrap();
    }
}

#[test]
fn an_export_that_comes_back_from_an_outage_yields_to_a_later_one() {
    let files = Files::default();
    let first = Claim::first();
    let store = || sound(&files);
    let renewal = Claim { is_renewal: true, ..first };
    claim(store(), None, first).unwrap();
    claim(store(), None, renewal).unwrap();
    export(store(), 2, 1).unwrap();
    assert!(matches!(claim(store(), None, renewal), Err(ExportError::Locked(_))));
}

#[test]
fn a_commit_entry_of_format_1_goes_on() {
    let files = Files::default();
    let entry = include_str!("../../../../../tests/formats/1/store-commit.json");
    files.lock().unwrap().insert("_commits/00000000000000000002.json".to_owned(), entry.into());
    export(sound(&files), 3, 1).unwrap();
    assert_eq!(visible(&files), [1, 2]);
}
