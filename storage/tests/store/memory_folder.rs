//! The small files in memory, with the group offsets' simulation.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::rc::Rc;

use linerate_storage::{Catalog, Committed, Folder, GroupOffsets};

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced_bytes: usize,
}

type Entries = BTreeMap<String, Rc<RefCell<File>>>;

#[derive(Default)]
pub struct MemoryFolder {
    entries: RefCell<Entries>,
    synced: RefCell<Entries>,
    /// After this many more calls, all fail.
    fuse: Cell<Option<usize>>,
}

impl MemoryFolder {
    /// Replaces a file permanently. `None` deletes it.
    pub fn put(&self, name: &str, contents: Option<&[u8]>) {
        self.entries.borrow_mut().remove(name);
        if let Some(bytes) = contents {
            let file = File { bytes: bytes.to_vec(), synced_bytes: bytes.len() };
            self.entries.borrow_mut().insert(name.to_owned(), Rc::new(file.into()));
        }
        self.synced.replace(self.entries.borrow().clone());
    }

    fn burn(&self) -> io::Result<()> {
        match self.fuse.replace(self.fuse.get().map(|left| left.saturating_sub(1))) {
            Some(0) => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }

    fn file(&self, name: &str) -> io::Result<Rc<RefCell<File>>> {
        self.entries.borrow().get(name).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn lose_power(&self, random: &mut fastrand::Rng) {
        let kept = if random.bool() { &self.synced } else { &self.entries }.take();
        for file in kept.values() {
            let File { bytes, synced_bytes } = &mut *file.borrow_mut();
            bytes.truncate(random.usize(*synced_bytes..=bytes.len()));
            let unwritten = *synced_bytes..random.usize(*synced_bytes..=bytes.len());
            if random.bool() {
                bytes[unwritten].fill(0);
            }
            *synced_bytes = bytes.len();
        }
        self.synced.replace(kept.clone());
        self.entries.replace(kept);
    }
}

impl Folder for MemoryFolder {
    fn path(&self) -> &Path {
        Path::new("memory")
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.file(name)?.borrow().bytes.clone())
    }

    fn create(&self, name: &str) -> io::Result<()> {
        self.burn().map(|()| _ = self.entries.borrow_mut().insert(name.to_owned(), Rc::default()))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let outcome = self.burn();
        let taken = if outcome.is_ok() { bytes.len() } else { bytes.len() / 2 };
        self.file(name)?.borrow_mut().bytes.extend(&bytes[..taken]);
        outcome
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.burn()?;
        let file = self.entries.borrow_mut().remove(from).unwrap();
        self.entries.borrow_mut().insert(to.to_owned(), file);
        Ok(())
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.burn()?;
        if name == "." {
            self.synced.replace(self.entries.borrow().clone());
        } else {
            let file = self.file(name)?;
            let File { bytes, synced_bytes } = &mut *file.borrow_mut();
            *synced_bytes = bytes.len();
        }
        Ok(())
    }
}

/// After any crash, a group has its last acknowledged offset, or one that it asked for since.
pub fn simulate_group_offsets(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let folder = MemoryFolder::default();
    let mut catalog = Catalog::default();
    catalog.insert("logs", 1, 1);
    let mut allowed = BTreeMap::from(["a", "b", "c"].map(|group| (group, vec![None])));
    for _ in 0..6 {
        let mut offsets = GroupOffsets::load(&folder, &catalog).unwrap();
        for (group, allowed) in &allowed {
            let found = offsets.get(group, 0, 0).map(|committed| committed.offset);
            assert!(
                allowed.contains(&found),
                "group {group} has {found:?}, not one of {allowed:?}"
            );
        }
        for _ in 0..random.usize(..6) {
            folder.fuse.set((random.u8(..3) == 0).then(|| random.usize(..8)));
            let (group, allowed) = allowed.iter_mut().nth(random.usize(..3)).unwrap();
            let offset = (random.u8(..8) > 0).then(|| random.i64(0..));
            let outcome = match offset {
                Some(offset) => {
                    let committed =
                        Committed { topic: 0, partition: 0, offset, metadata: String::new() };
                    offsets.commit(&folder, group, vec![committed])
                }
                None => offsets.delete(&folder, group),
            };
            allowed.retain(|_| outcome.is_err());
            allowed.push(offset);
        }
        if random.bool() {
            folder.lose_power(&mut random);
        }
    }
}
