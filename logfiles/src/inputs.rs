//! The files that the patterns name, and which of them have changed.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::logs::Input;
use crate::mark::{FileStamp, stamp_of};

/// Listing the files takes at most this share of the time, within these bounds on its interval.
const LISTING_SHARE: f64 = 0.004;
const LISTING_INTERVAL: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(5)];
/// A file that has changed within this time is looked at between listings. One that has left the
/// patterns is read on until it has been quiet for as long.
pub(crate) const RECENT: Duration = Duration::from_secs(10);
/// Files are kept open, so that they can be read to their end after a rename or a deletion.
const OPEN_FILES_MAX: usize = 2048;

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn id_of(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// The paths that a pattern matches. A file's own name is no pattern.
pub fn expand(pattern: &Path) -> impl Iterator<Item = Result<PathBuf, (PathBuf, io::Error)>> {
    let literal = pattern.exists().then(|| Ok(pattern.to_owned()));
    let matches =
        pattern.to_str().filter(|_| literal.is_none()).and_then(|text| glob::glob(text).ok());
    literal.into_iter().chain(
        matches
            .into_iter()
            .flatten()
            .map(|found| found.map_err(|error| (error.path().to_owned(), error.into()))),
    )
}

pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) stamp: FileStamp,
    pub(crate) changed_at: Instant,
    /// The last listing had it.
    pub(crate) is_listed: bool,
    pub(crate) is_queued: bool,
    /// Its last record waits to be finished, and it is looked at again after a while.
    pub(crate) retry_at: Option<Instant>,
    /// The stamp at which its log was last worked out.
    pub(crate) identified: Option<FileStamp>,
    pub(crate) log: Option<usize>,
    file: Option<Arc<File>>,
    /// Its absolute name, and the path that was resolved to that.
    name: Option<(String, PathBuf)>,
}

pub(crate) struct Inputs {
    patterns: Vec<PathBuf>,
    follows: bool,
    pub(crate) entries: FxHashMap<FileId, Entry>,
    /// The files that may have something new.
    pub(crate) queue: VecDeque<FileId>,
    recent: Vec<FileId>,
    /// What the last listing failed on.
    failing: BTreeSet<PathBuf>,
    pub(crate) list_at: Instant,
    open_count: usize,
}

impl Inputs {
    pub(crate) fn new(patterns: Vec<PathBuf>, follows: bool) -> Self {
        let (entries, queue, recent, failing) = Default::default();
        Self {
            patterns,
            follows,
            entries,
            queue,
            recent,
            failing,
            list_at: Instant::now(),
            open_count: 0,
        }
    }

    /// Queues what is new or has changed: in the patterns' order, or with `is_oldest_first` by age.
    /// Returns the paths that could not be listed, unless the last listing failed on them too.
    pub(crate) fn list(&mut self, is_oldest_first: bool) -> Vec<(PathBuf, io::Error)> {
        let (began, mut failures, mut changed) = (Instant::now(), Vec::new(), Vec::new());
        self.entries.values_mut().for_each(|entry| entry.is_listed = false);
        for found in self.patterns.iter().flat_map(|pattern| expand(pattern)) {
            let found = found.and_then(|path| match path.metadata() {
                Ok(metadata) => Ok((path, metadata)),
                Err(cause) => Err((path, cause)),
            });
            let (path, metadata) = match found {
                Ok((path, metadata)) if metadata.is_file() => (path, metadata),
                Err(failure) if failure.1.kind() != io::ErrorKind::NotFound => {
                    failures.push(failure);
                    continue;
                }
                _ => continue,
            };
            let (id, stamp) = (id_of(&metadata), stamp_of(&metadata));
            let entry = self.entries.entry(id).or_insert_with(|| {
                changed.push(id);
                let (path, changed_at) = (PathBuf::new(), began);
                Entry {
                    path,
                    stamp,
                    changed_at,
                    is_listed: false,
                    is_queued: false,
                    retry_at: None,
                    identified: None,
                    log: None,
                    file: None,
                    name: None,
                }
            });
            if !std::mem::replace(&mut entry.is_listed, true) {
                let is_renamed = entry.path.as_os_str() != path.as_os_str();
                changed.extend((entry.restamp(stamp) || is_renamed).then_some(id));
                entry.path = path;
            }
        }
        if is_oldest_first {
            changed.sort_by_key(|id| (self.entries[id].stamp.1, self.entries[id].stamp.2));
        }
        changed.into_iter().for_each(|id| self.enqueue(id));
        self.entries.retain(|_, entry| entry.is_listed || entry.file.is_some());
        self.open_count = self.entries.values().filter(|entry| entry.file.is_some()).count();
        let is_recent = |entry: &Entry| {
            !entry.is_listed
                || entry.retry_at.is_some()
                || entry.identified.is_some() && entry.age() < RECENT
        };
        self.recent =
            self.entries.iter().filter(|(_, entry)| is_recent(entry)).map(|(id, _)| *id).collect();
        self.list_at = Instant::now()
            + began
                .elapsed()
                .div_f64(LISTING_SHARE)
                .clamp(LISTING_INTERVAL[0], LISTING_INTERVAL[1]);
        let failing = failures.iter().map(|(path, _)| path.clone()).collect();
        let known = std::mem::replace(&mut self.failing, failing);
        failures.retain(|(path, _)| !known.contains(path));
        failures
    }

    /// Queues the recent files that have changed, or whose wait is over.
    pub(crate) fn look_at_recent(&mut self) {
        for id in self.recent.clone() {
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let metadata = entry.file.as_ref().and_then(|file| file.metadata().ok());
            if metadata.is_some_and(|metadata| entry.restamp(stamp_of(&metadata)))
                || entry.retry_at.take_if(|at| *at <= Instant::now()).is_some()
            {
                self.enqueue(id);
            }
        }
    }

    pub(crate) fn enqueue(&mut self, id: FileId) {
        if self
            .entries
            .get_mut(&id)
            .is_some_and(|entry| !std::mem::replace(&mut entry.is_queued, true))
        {
            self.queue.push_back(id);
        }
    }

    /// `None` if the file is no longer where it was listed.
    pub(crate) fn open(&mut self, id: FileId) -> io::Result<Option<Input>> {
        let Some(entry) = self.entries.get_mut(&id) else { return Ok(None) };
        let opened = (|| {
            let file =
                entry.file.clone().map_or_else(|| File::open(&entry.path).map(Arc::new), Ok)?;
            let name = match &entry.name {
                Some((name, of)) if *of == entry.path => name.clone(),
                _ => match entry.path.canonicalize() {
                    // It has been deleted, and can still be read.
                    Err(_) if entry.file.is_some() => std::path::absolute(&entry.path)?,
                    found => found?,
                }
                .to_string_lossy()
                .into_owned(),
            };
            io::Result::Ok(Input { metadata: file.metadata()?, file, name })
        })();
        let input = match opened {
            Ok(input) if id_of(&input.metadata) == id => input,
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => {
                self.entries.remove(&id);
                self.list_at = Instant::now();
                return Ok(None);
            }
        };
        entry.restamp(stamp_of(&input.metadata));
        entry.name = Some((input.name.clone(), entry.path.clone()));
        if self.follows && entry.file.is_none() && self.open_count < OPEN_FILES_MAX {
            (entry.file, self.open_count) = (Some(Arc::clone(&input.file)), self.open_count + 1);
        }
        Ok(Some(input))
    }

    /// Forgets the files that have left the patterns and have been read. Returns their logs.
    pub(crate) fn drop_departed(&mut self) -> Vec<usize> {
        let has_departed = |entry: &Entry| {
            !entry.is_listed
                && !entry.is_queued
                && entry.retry_at.is_none()
                && entry.changed_at.elapsed() >= RECENT
        };
        self.entries
            .extract_if(|_, entry| has_departed(entry))
            .filter_map(|(_, entry)| entry.log)
            .collect()
    }
}

impl Entry {
    /// Returns whether it has changed.
    fn restamp(&mut self, stamp: FileStamp) -> bool {
        let has_changed = std::mem::replace(&mut self.stamp, stamp) != stamp;
        if has_changed {
            self.changed_at = Instant::now();
        }
        has_changed
    }

    /// How long ago it was written to: by its own time, or as long as it has been seen not to change.
    pub(crate) fn age(&self) -> Duration {
        let written =
            std::time::UNIX_EPOCH + Duration::new(self.stamp.1.max(0) as u64, self.stamp.2 as u32);
        written.elapsed().unwrap_or_default().max(self.changed_at.elapsed())
    }
}
