//! A disk in memory that can lose power, fail and rot.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use linerate_storage::{Action, Disk, FileName, Reply, Request};

pub const BLOCK: usize = 4096;
const SECTOR: usize = 512;
type Blocks = BTreeMap<usize, Rc<[u8]>>;

#[derive(Default, Clone)]
struct File {
    length: usize,
    blocks: Blocks,
    synced: Blocks,
    synced_length: usize,
    is_listed: bool,
}

#[derive(Default, Clone)]
pub struct MemoryDisk {
    files: BTreeMap<FileName, File>,
    /// Until the folder is synced, they can come back.
    removed: BTreeMap<FileName, File>,
    pub syncs: usize,
    pub bytes_read: usize,
    /// Fails the actions that it matches.
    pub fault: Option<fn(&Action) -> bool>,
    /// Refuses to allocate, and to write where nothing has been written.
    pub is_full: bool,
    /// After this many more requests, all fail.
    pub fuse: Option<usize>,
    /// The most that one write takes, if less than the usual.
    pub write_blocks_max: Option<usize>,
}

impl File {
    fn lose_power(&mut self, random: &mut fastrand::Rng, loss: f64) {
        if random.f64() >= loss {
            self.synced_length = self.length;
        }
        for (index, block) in std::mem::take(&mut self.blocks) {
            let old = self.synced.get(&index);
            if old.is_some_and(|old| Rc::ptr_eq(old, &block)) {
                continue;
            }
            let mut kept = block.to_vec();
            if random.f64() < loss {
                let old = old.map_or(&[0; BLOCK][..], |old| old);
                let is_torn = random.bool();
                for (sector, old) in kept.chunks_mut(SECTOR).zip(old.chunks(SECTOR)) {
                    if !is_torn || random.bool() {
                        sector.copy_from_slice(old);
                    }
                }
            } else {
                self.synced_length = self.synced_length.max((index + 1) * BLOCK);
            }
            self.synced.insert(index, kept.into());
        }
        self.length = self.synced_length;
        self.synced.split_off(&(self.length / BLOCK));
        self.blocks = self.synced.clone();
        self.is_listed = true;
    }
}

impl MemoryDisk {
    pub fn bytes_used(&self) -> u64 {
        self.files.values().map(|file| file.length as u64).sum()
    }

    pub fn segment_files(&self) -> Vec<FileName> {
        self.files.keys().copied().filter(|name| matches!(name, FileName::Segment(_))).collect()
    }

    pub fn contents(&self, name: FileName) -> Vec<u8> {
        let file = &self.files[&name];
        let block = |index| file.blocks.get(&index).map_or(&[0; BLOCK][..], |block| block);
        Vec::from_iter((0..file.length / BLOCK).map(block)).concat()
    }

    pub fn read_u32(&self, name: FileName, position: usize) -> u32 {
        u32::from_le_bytes(*self.contents(name)[position..].first_chunk().unwrap())
    }

    /// Damages bytes permanently, within one block.
    pub fn overwrite(&mut self, name: FileName, position: usize, bytes: &[u8]) {
        let file = self.files.get_mut(&name).unwrap();
        let index = position / BLOCK;
        let mut block = file.blocks.get(&index).map_or(vec![0; BLOCK], |block| block.to_vec());
        block[position % BLOCK..][..bytes.len()].copy_from_slice(bytes);
        file.blocks.insert(index, block.into());
        file.synced.insert(index, Rc::clone(&file.blocks[&index]));
    }

    pub fn flip_bit(&mut self, name: FileName, position: usize) {
        self.overwrite(name, position, &[self.contents(name)[position] ^ 1]);
    }

    /// Replaces a file permanently. `None` deletes it.
    pub fn put(&mut self, name: FileName, contents: Option<&[u8]>) {
        self.lose_file(name);
        if let Some(bytes) = contents {
            let blocks = Blocks::from_iter(bytes.chunks(BLOCK).map(Rc::from).enumerate());
            let length = bytes.len();
            let synced = blocks.clone();
            self.files.insert(
                name,
                File { length, blocks, synced, synced_length: length, is_listed: true },
            );
        }
    }

    pub fn lose_file(&mut self, name: FileName) {
        self.files.remove(&name);
    }

    /// Each unsynced block, length and change to the folder is lost or torn with the given chance.
    pub fn lose_power(&mut self, random: &mut fastrand::Rng, loss: f64) {
        self.files.retain(|_, file| file.is_listed || random.f64() >= loss);
        for (name, file) in std::mem::take(&mut self.removed) {
            if file.is_listed && random.f64() < loss {
                self.files.entry(name).or_insert(file);
            }
        }
        self.files.values_mut().for_each(|file| file.lose_power(random, loss));
    }
}

impl Disk for MemoryDisk {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        Ok(self.files.iter().map(|(name, file)| (*name, file.length as u64)).collect())
    }

    fn execute(&mut self, Request { file: name, action }: Request) -> io::Result<Reply> {
        let is_blown = self.fuse == Some(0);
        self.fuse = self.fuse.map(|left| left.saturating_sub(1));
        if is_blown || self.fault.is_some_and(|matches| matches(&action)) {
            return Err(io::Error::other("injected"));
        }
        self.syncs += usize::from(matches!(action, Action::Sync));
        if name == FileName::Folder {
            self.files.values_mut().for_each(|file| file.is_listed = true);
            self.removed.clear();
            return Ok(Reply::Done);
        }
        if matches!(action, Action::Allocate { .. }) {
            self.files.entry(name).or_default();
        }
        let file = self.files.get_mut(&name).ok_or(io::ErrorKind::NotFound)?;
        match action {
            Action::Allocate { length } if self.is_full && length as usize > file.length => {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Action::Write { position, .. }
                if self.is_full && !file.blocks.contains_key(&(position as usize / BLOCK)) =>
            {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Action::Allocate { length } => {
                file.length = length as usize;
                file.blocks.split_off(&(file.length / BLOCK));
            }
            Action::Write { position, data } => {
                assert!(
                    (position as usize).is_multiple_of(BLOCK) && data.len().is_multiple_of(BLOCK)
                );
                assert!(data.as_ptr().addr().is_multiple_of(BLOCK));
                // Large writes come up short, as a real disk's may.
                let data = &data[..data.len().min(self.write_blocks_max.unwrap_or(200) * BLOCK)];
                let end = position as usize + data.len();
                assert!(end <= file.length || !matches!(name, FileName::Segment(_)));
                file.length = file.length.max(end);
                file.blocks
                    .extend((position as usize / BLOCK..).zip(data.chunks(BLOCK).map(Rc::from)));
                return Ok(Reply::Written(data.len()));
            }
            Action::Read { position, length, mut page } => {
                let end = file.length.min(position as usize + length);
                for index in position as usize / BLOCK..end / BLOCK {
                    page.append(file.blocks.get(&index).map_or(&[0; BLOCK], |block| block));
                }
                self.bytes_read += page.len();
                return Ok(Reply::Read(page));
            }
            Action::Sync => (file.synced, file.synced_length) = (file.blocks.clone(), file.length),
            Action::Remove => self.removed.extend(self.files.remove_entry(&name)),
        }
        Ok(Reply::Done)
    }
}
