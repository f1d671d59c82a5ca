//! Every file that has been exported, by its name and by its records.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::family::{are_related, origins};
use super::index::{Index, Survey};
use super::mark::{FileMark, stamp};
use super::records::Records;
use crate::format::Format;

/// A device and an inode.
type Identity = (u64, u64);

pub(super) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

pub(super) struct FileMarks {
    pub(super) all: Vec<FileMark>,
    format: Format,
    index: Index,
    by_path: BTreeMap<String, usize>,
    /// Those that lost each name.
    by_former_path: HashMap<String, Vec<usize>>,
    /// By mark, once asked.
    homes: HashMap<usize, Option<Identity>>,
}

impl FileMarks {
    pub(super) fn new(all: Vec<FileMark>, format: Format) -> Self {
        let (mut index, mut by_path, mut by_former_path) =
            (Index::default(), BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for (number, mark) in all.iter().enumerate() {
            index.list(number, mark);
            by_path.extend(mark.path.clone().map(|path| (path, number)));
            if let Some(path) = &mark.former_path {
                by_former_path.entry(path.clone()).or_default().push(number);
            }
        }
        Self { all, format, index, by_path, by_former_path, homes: HashMap::new() }
    }

    pub(super) fn open(&self, path: impl AsRef<Path>) -> io::Result<Records> {
        Records::open(path.as_ref(), self.format)
    }

    /// From now on, other files are compared with it.
    pub(super) fn list(&mut self, mark: usize) {
        self.index.list(mark, &self.all[mark]);
    }

    pub(super) fn survey(&self, path: &Path, own: Option<usize>) -> io::Result<Survey> {
        self.index.survey(&self.all, own, self.open(path)?)
    }

    pub(super) fn at(&self, name: &str) -> Option<usize> {
        self.by_path.get(name).copied()
    }

    /// Those whose names start like this one. It is a quick way to all that may be related.
    pub(super) fn namesakes(&self, name: &str) -> Vec<usize> {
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

    /// Those of the files that this one is named after.
    pub(super) fn of_origins(&self, name: &str) -> Vec<usize> {
        let marks = origins(name).flat_map(|origin| {
            let former = self.by_former_path.get(&origin).into_iter().flatten().copied();
            former.chain(self.at(&origin))
        });
        marks.collect()
    }

    /// Whether its records are neither in its own file any more, nor in a relative of `name`.
    pub(super) fn is_lost(&mut self, mark: usize, name: &str) -> bool {
        let mut twins = self.index.alike(&self.all[mark]).to_vec();
        twins.retain(|twin| {
            self.all[*twin].has_records_of(&self.all[mark]) && self.is_related(*twin, name)
        });
        twins.into_iter().chain([mark]).all(|twin| self.home_of(twin).is_none())
    }

    /// The file at its path, if that still has its records.
    pub(super) fn home_of(&mut self, mark: usize) -> Option<Identity> {
        let look = || {
            let mark = &self.all[mark];
            let path = Path::new(mark.path.as_deref()?);
            let found = path.metadata().ok().filter(Metadata::is_file)?;
            let is_there =
                mark.stamp == Some(stamp(&found)) || mark.seek(&mut self.open(path).ok()?).ok()?;
            is_there.then(|| identity(&found))
        };
        let home = self.homes.get(&mark).copied().unwrap_or_else(look);
        *self.homes.entry(mark).or_insert(home)
    }

    /// Makes `contents` the mark of the file `name`, in place of the `old` one if there is any.
    pub(super) fn place(&mut self, old: Option<usize>, name: &str, contents: FileMark) -> usize {
        let mark = old.unwrap_or_else(|| {
            self.all.push(FileMark::default());
            self.all.len() - 1
        });
        if let Some(path) = &self.all[mark].path {
            self.by_path.remove(path);
        }
        self.all[mark] = contents;
        (self.all[mark].path, self.all[mark].former_path) = (Some(name.to_owned()), None);
        self.homes.remove(&mark);
        if let Some(displaced) = self.by_path.insert(name.to_owned(), mark) {
            self.all[displaced].former_path = self.all[displaced].path.take();
            self.by_former_path.entry(name.to_owned()).or_default().push(displaced);
        }
        mark
    }
}
