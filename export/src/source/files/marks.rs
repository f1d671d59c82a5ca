//! The marks of all exported files, looked up by name or by content.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::compare::seek_to;
use super::index::{Index, PrefixScan};
use super::records::Records;
use super::rotation::{are_related, origins};
use crate::checkpoint::{FileMark, FileStamp};
use crate::definition::Format;

/// A device and an inode.
type Identity = (u64, u64);

pub(super) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

pub(super) fn stamp(metadata: &Metadata) -> FileStamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

pub(super) struct FileMarks {
    pub(super) all: Vec<FileMark>,
    format: Format,
    index: Index,
    by_path: BTreeMap<String, usize>,
    /// For each name, the marks of the files that had it earlier.
    by_former_path: HashMap<String, Vec<usize>>,
    /// Caches `current_file`, which may have to read a whole file.
    current_files: HashMap<usize, Option<Identity>>,
}

impl FileMarks {
    pub(super) fn new(all: Vec<FileMark>, format: Format) -> Self {
        let (mut index, mut by_path, mut by_former_path) =
            (Index::default(), BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for (number, mark) in all.iter().enumerate() {
            index.add(number, mark);
            by_path.extend(mark.path.clone().map(|path| (path, number)));
            if let Some(path) = &mark.former_path {
                by_former_path.entry(path.clone()).or_default().push(number);
            }
        }
        Self { all, format, index, by_path, by_former_path, current_files: HashMap::new() }
    }

    pub(super) fn open(&self, path: impl AsRef<Path>) -> io::Result<Records> {
        Records::open(path.as_ref(), self.format)
    }

    /// Lets later files be compared with this mark.
    pub(super) fn add_to_index(&mut self, mark: usize) {
        self.index.add(mark, &self.all[mark]);
    }

    pub(super) fn scan_prefix(&self, path: &Path, own: Option<usize>) -> io::Result<PrefixScan> {
        self.index.scan_prefix(&self.all, own, self.open(path)?)
    }

    pub(super) fn at(&self, name: &str) -> Option<usize> {
        self.by_path.get(name).copied()
    }

    /// The marks whose names start like this one: a cheap superset of its rotated copies.
    pub(super) fn similar_names(&self, name: &str) -> Vec<usize> {
        let stems = Vec::from_iter(origins(name).chain([name.to_owned()]).map(PathBuf::from));
        let mut found = Vec::new();
        for stem in &stems {
            let has_copies =
                stems.iter().any(|other| other.file_name() == stem.file_name() && other.is_file());
            let stem = stem.to_string_lossy().into_owned();
            let alike = self.by_path.range(stem.clone()..);
            let alike = alike
                .take_while(|(path, _)| **path == stem || has_copies && path.starts_with(&stem));
            found.extend(alike.filter(|(path, _)| *path != name).map(|(_, mark)| *mark));
        }
        found
    }

    pub(super) fn is_related(&self, mark: usize, name: &str) -> bool {
        self.all[mark].path.as_deref().is_some_and(|path| are_related(name, path))
    }

    /// The marks of the files that `name` may be a rotated copy of.
    pub(super) fn of_origins(&self, name: &str) -> Vec<usize> {
        let marks = origins(name).flat_map(|origin| {
            let former = self.by_former_path.get(&origin).into_iter().flatten().copied();
            former.chain(self.at(&origin))
        });
        marks.collect()
    }

    /// Whether the mark's records are gone from its own file and from every file related to `name`.
    pub(super) fn is_lost(&mut self, mark: usize, name: &str) -> bool {
        let mut copies = self.index.alike(&self.all[mark]).to_vec();
        copies.retain(|copy| {
            self.all[*copy].has_records_of(&self.all[mark]) && self.is_related(*copy, name)
        });
        copies.into_iter().chain([mark]).all(|copy| self.current_file(copy).is_none())
    }

    /// The file at the mark's path, if it still has the mark's records.
    pub(super) fn current_file(&mut self, mark: usize) -> Option<Identity> {
        let look = || {
            let mark = &self.all[mark];
            let path = Path::new(mark.path.as_deref()?);
            let found = path.metadata().ok().filter(Metadata::is_file)?;
            let is_there = mark.stamp == Some(stamp(&found))
                || seek_to(mark, &mut self.open(path).ok()?).ok()?;
            is_there.then(|| identity(&found))
        };
        let file = self.current_files.get(&mark).copied().unwrap_or_else(look);
        *self.current_files.entry(mark).or_insert(file)
    }

    /// Makes `contents` the mark of the file `name`, in place of the `old` one if there is any.
    pub(super) fn assign(&mut self, old: Option<usize>, name: &str, contents: FileMark) -> usize {
        let mark = old.unwrap_or_else(|| {
            self.all.push(FileMark::default());
            self.all.len() - 1
        });
        if let Some(path) = &self.all[mark].path {
            self.by_path.remove(path);
        }
        self.all[mark] = contents;
        (self.all[mark].path, self.all[mark].former_path) = (Some(name.to_owned()), None);
        self.current_files.remove(&mark);
        if let Some(displaced) = self.by_path.insert(name.to_owned(), mark) {
            self.all[displaced].former_path = self.all[displaced].path.take();
            self.by_former_path.entry(name.to_owned()).or_default().push(displaced);
        }
        mark
    }
}
