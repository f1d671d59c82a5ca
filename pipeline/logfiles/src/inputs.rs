//! The files that the patterns name, and which of them have changed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::hash::Hash;
use std::io;
use std::os::unix::fs::{DirEntryExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::input::{FileId, FileStamp, Input, id_of, name_of, now_ns, path_of, stamp_of};
use crate::kept_file::{self, KeptFile};
use crate::patterns::expand;

/// Listing the files takes at most this share of the time, within these bounds on its interval.
const LISTING_SHARE: f64 = 0.004;
const LISTING_INTERVAL: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(5)];
/// A file that has changed within this time is looked at between listings. One that has left the
/// patterns is read on until it has been quiet for as long.
pub(crate) const RECENT: Duration = Duration::from_secs(10);

pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) stamp: FileStamp,
    pub(crate) changed_at: Instant,
    /// The last listing had it.
    pub(crate) is_listed: bool,
    pub(crate) is_queued: bool,
    /// Its last record waits to be finished, and it is looked at again after a while.
    pub(crate) retry_at: Option<Instant>,
    /// It has to be read from its start after each change, so it is not opened again before then.
    pub(crate) rests_until: Option<Instant>,
    /// It may be written to without a change of its stamp, so it is looked at again and again.
    pub(crate) is_padded: bool,
    /// The stamp that it had when its last record last waited.
    pub(crate) waited_with: Option<FileStamp>,
    /// Whether the user has been told that its last record waits.
    pub(crate) has_told_of_wait: bool,
    /// The stamp at which its log was last worked out.
    pub(crate) identified: Option<FileStamp>,
    pub(crate) log: Option<usize>,
    /// The log that it is an edit of, once the user has been told so.
    pub(crate) edit_of: Option<usize>,
    file: Option<KeptFile>,
    /// The last part of its path is a symbolic link.
    is_link: bool,
    /// Its absolute name, and the path that was resolved to that.
    name: Option<(String, PathBuf)>,
}

/// Why a match is no input.
pub(crate) enum Unlisted {
    Failed(io::Error),
    /// It is a device, a socket, or a folder in which no pattern matches a file.
    NoFile,
}

pub(crate) struct Inputs {
    patterns: Vec<PathBuf>,
    /// The canonical path of a folder whose files are no inputs.
    excluded: Option<PathBuf>,
    follows: bool,
    pub(crate) entries: FxHashMap<FileId, Entry>,
    /// The files that may have something new.
    pub(crate) queue: VecDeque<FileId>,
    recent: Vec<FileId>,
    /// By the last part of their paths, unless several have it. It is made when it is needed.
    by_file_name: OnceCell<FxHashMap<OsString, Option<PathBuf>>>,
    /// The same by their stamps.
    by_stamp: OnceCell<FxHashMap<FileStamp, Option<PathBuf>>>,
    /// For some folders, all that is in them by inode, whether the patterns match it or not.
    folders: RefCell<FxHashMap<String, FxHashMap<u64, PathBuf>>>,
    /// The canonical paths of the folders whose files have been opened since the last listing.
    real_folders: FxHashMap<PathBuf, PathBuf>,
    /// What the last listing has left out.
    unlisted: BTreeSet<PathBuf>,
    /// Files that are not to be opened.
    pub(crate) left_out: BTreeSet<PathBuf>,
    pub(crate) list_at: Instant,
    /// When the last listing began.
    pub(crate) listed_ns: i64,
    /// A file has gone from where the last listing had it.
    pub(crate) is_listing_stale: bool,
}

impl Inputs {
    pub(crate) fn new(patterns: Vec<PathBuf>, excluded: Option<PathBuf>, follows: bool) -> Self {
        Self {
            patterns,
            excluded: excluded.and_then(|folder| folder.canonicalize().ok()),
            follows,
            entries: FxHashMap::default(),
            queue: VecDeque::new(),
            recent: Vec::new(),
            by_file_name: OnceCell::new(),
            by_stamp: OnceCell::new(),
            folders: RefCell::default(),
            real_folders: FxHashMap::default(),
            unlisted: BTreeSet::new(),
            left_out: BTreeSet::new(),
            list_at: Instant::now(),
            listed_ns: 0,
            is_listing_stale: false,
        }
    }

    /// Queues what is new or has changed: in the patterns' order, or with `is_oldest_first` by age.
    /// Returns the matches that it has left out, unless the last listing did so too.
    pub(crate) fn list(&mut self, is_oldest_first: bool) -> Vec<(PathBuf, Unlisted)> {
        let began = Instant::now();
        let mut unlisted = Vec::new();
        let mut others = Vec::new();
        let mut changed = Vec::new();
        self.is_listing_stale = false;
        self.listed_ns = now_ns();
        self.by_file_name.take();
        self.by_stamp.take();
        self.folders.take();
        self.real_folders.clear();
        self.entries.values_mut().for_each(|entry| entry.is_listed = false);
        let excluded = self.excluded.as_deref();
        for found in self.patterns.iter().flat_map(|pattern| expand(pattern, excluded)) {
            let found = found.and_then(|path| match look_at(&path) {
                Ok((metadata, is_link)) => Ok((path, metadata, is_link)),
                Err(cause) => Err((path, cause)),
            });
            let (path, metadata, is_link) = match found {
                Ok((path, metadata, is_link)) if metadata.is_file() => (path, metadata, is_link),
                Ok((path, metadata, _)) if metadata.file_type().is_fifo() => {
                    let cause = io::Error::new(io::ErrorKind::Unsupported, "it is a pipe");
                    unlisted.push((path, Unlisted::Failed(cause)));
                    continue;
                }
                Ok((path, ..)) => {
                    others.push(path);
                    continue;
                }
                Err((path, cause)) if cause.kind() != io::ErrorKind::NotFound => {
                    unlisted.push((path, Unlisted::Failed(cause)));
                    continue;
                }
                Err(_) => continue,
            };
            let id = id_of(&metadata);
            let stamp = stamp_of(&metadata);
            let entry = self.entries.entry(id).or_insert_with(|| {
                changed.push(id);
                Entry::new(stamp)
            });
            if !std::mem::replace(&mut entry.is_listed, true) {
                let is_renamed = entry.path.as_os_str() != path.as_os_str();
                changed.extend((entry.restamp(stamp) || is_renamed).then_some(id));
                entry.path = path;
                entry.is_link = is_link;
            }
        }
        if !others.is_empty() {
            let paths = self.entries.values().map(|entry| &entry.path);
            let entered = FxHashSet::from_iter(paths.flat_map(|path| path.ancestors().skip(1)));
            others.retain(|path| !entered.contains(path.as_path()));
            unlisted.extend(others.into_iter().map(|path| (path, Unlisted::NoFile)));
        }
        if is_oldest_first {
            changed.sort_by_key(|id| (self.entries[id].stamp.1, self.entries[id].stamp.2));
        }
        changed.into_iter().for_each(|id| self.enqueue(id));
        self.entries.retain(|_, entry| entry.is_listed || entry.file.is_some());
        let is_recent = |entry: &Entry| {
            !entry.is_listed
                || entry.retry_at.is_some()
                || entry.identified.is_some() && entry.age() < RECENT
        };
        // The quiet files make room for those that are being written.
        if self.follows && !kept_file::has_room() {
            let quiet = self.entries.values_mut().filter(|entry| !is_recent(entry));
            quiet.filter(|entry| !entry.is_queued).for_each(|entry| entry.file = None);
        }
        self.recent =
            self.entries.iter().filter(|(_, entry)| is_recent(entry)).map(|(id, _)| *id).collect();
        self.list_at = Instant::now()
            + began
                .elapsed()
                .div_f64(LISTING_SHARE)
                .clamp(LISTING_INTERVAL[0], LISTING_INTERVAL[1]);
        let paths = unlisted.iter().map(|(path, _)| path.clone()).collect();
        let known = std::mem::replace(&mut self.unlisted, paths);
        unlisted.retain(|(path, _)| !known.contains(path));
        unlisted
    }

    /// Queues the recent files that have changed, or whose wait is over.
    pub(crate) fn look_at_recent(&mut self) {
        for id in self.recent.clone() {
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let metadata = entry.file.as_ref().and_then(|kept| kept.file().metadata().ok());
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
        if self.left_out.contains(&entry.path) {
            return Ok(None);
        }
        let opened = (|| {
            let file = match &entry.file {
                Some(kept) => Arc::clone(kept.file()),
                None => Arc::new(std::fs::File::open(&entry.path)?),
            };
            let name = match &entry.name {
                Some((name, of)) if *of == entry.path => name.clone(),
                _ => name_of(&match entry.real_path(&mut self.real_folders) {
                    // It has been deleted, and can still be read.
                    Err(_) if entry.file.is_some() => std::path::absolute(&entry.path)?,
                    found => found?,
                }),
            };
            Input::new(file, name)
        })();
        let input = match opened {
            Ok(input) if id_of(&input.metadata) == id => input,
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => {
                self.entries.remove(&id);
                self.list_at = Instant::now();
                self.is_listing_stale = true;
                return Ok(None);
            }
        };
        // It was named outright, or a link leads to it.
        if self.excluded.as_ref().is_some_and(|folder| path_of(&input.name).starts_with(folder)) {
            return Ok(None);
        }
        entry.restamp(stamp_of(&input.metadata));
        entry.name = Some((input.name.clone(), entry.path.clone()));
        if self.follows && entry.file.is_none() {
            entry.file = KeptFile::new(&input.file.handle);
        }
        Ok(Some(input))
    }

    /// The only input with this name, in whichever folder.
    pub(crate) fn only_named(&self, file_name: &OsStr) -> Option<&Path> {
        let name_in = |entry: &Entry| entry.path.file_name().unwrap_or_default().to_owned();
        self.by_file_name.get_or_init(|| self.only_paths_by(name_in)).get(file_name)?.as_deref()
    }

    pub(crate) fn only_with_stamp(&self, stamp: FileStamp) -> Option<&Path> {
        self.by_stamp
            .get_or_init(|| self.only_paths_by(|entry| entry.stamp))
            .get(&stamp)?
            .as_deref()
    }

    /// A folder is read once for each listing, however many of its files have been replaced.
    pub(crate) fn in_folder(&self, folder: &str, inode: u64) -> Option<PathBuf> {
        let read = || {
            let entries = path_of(folder).read_dir().into_iter().flatten().flatten();
            entries.map(|entry| (entry.ino(), entry.path())).collect()
        };
        self.folders.borrow_mut().entry(folder.to_owned()).or_insert_with(read).get(&inode).cloned()
    }

    fn only_paths_by<K: Hash + Eq>(
        &self,
        key: impl Fn(&Entry) -> K,
    ) -> FxHashMap<K, Option<PathBuf>> {
        let mut all = FxHashMap::default();
        for entry in self.entries.values() {
            let known = all.entry(key(entry)).and_modify(|only| *only = None);
            known.or_insert_with(|| Some(entry.path.clone()));
        }
        all
    }

    /// Whether a file has yet to be told apart, so that it may hold any log.
    pub(crate) fn has_unknown(&self) -> bool {
        let mut all = self.entries.values();
        all.any(|entry| entry.identified.is_none() && (entry.is_queued || entry.retry_at.is_some()))
    }

    /// Whether an unknown file is only waiting to be written to its end, until `time` at most.
    pub(crate) fn has_unknown_due_by(&self, time: Instant) -> bool {
        let mut all = self.entries.values();
        all.any(|entry| entry.identified.is_none() && entry.retry_at.is_some_and(|at| at <= time))
    }

    /// Forgets the files that have left the patterns and have been read. Returns their logs.
    pub(crate) fn drop_departed(&mut self) -> Vec<usize> {
        let has_departed = |entry: &Entry| {
            !entry.is_listed
                && !entry.is_queued
                && (entry.retry_at.is_none() || entry.is_padded)
                && entry.changed_at.elapsed() >= RECENT
        };
        self.entries
            .extract_if(|_, entry| has_departed(entry))
            .filter_map(|(_, entry)| entry.log)
            .collect()
    }
}

/// The metadata of what the path leads to, and whether it is a symbolic link.
fn look_at(path: &Path) -> io::Result<(Metadata, bool)> {
    let own = path.symlink_metadata()?;
    if own.is_symlink() { Ok((path.metadata()?, true)) } else { Ok((own, false)) }
}

impl Entry {
    fn new(stamp: FileStamp) -> Self {
        Self {
            path: PathBuf::new(),
            stamp,
            changed_at: Instant::now(),
            is_listed: false,
            is_queued: false,
            retry_at: None,
            rests_until: None,
            is_padded: false,
            waited_with: None,
            has_told_of_wait: false,
            identified: None,
            log: None,
            edit_of: None,
            file: None,
            is_link: false,
            name: None,
        }
    }

    /// Its canonical path. That takes a system call for each part, so `real_folders` keeps the folders'.
    fn real_path(&self, real_folders: &mut FxHashMap<PathBuf, PathBuf>) -> io::Result<PathBuf> {
        let parts = self.path.parent().zip(self.path.file_name());
        let Some((folder, name)) = parts.filter(|_| !self.is_link) else {
            return self.path.canonicalize();
        };
        if !real_folders.contains_key(folder) {
            real_folders.insert(folder.to_owned(), Path::new(".").join(folder).canonicalize()?);
        }
        Ok(real_folders[folder].join(name))
    }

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
