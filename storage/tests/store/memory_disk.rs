//! A disk in memory that can lose power.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use linerate_storage::{Action, Disk, FileName, Reply, Request};

const BLOCK: usize = 4096;
type Blocks = BTreeMap<usize, Rc<[u8]>>;

#[derive(Default, Clone)]
struct File {
    length: usize,
    blocks: Blocks,
    synced: Blocks,
    is_listed: bool,
}

#[derive(Default)]
pub struct MemoryDisk {
    files: BTreeMap<FileName, File>,
    pub syncs: usize,
    pub bytes_read: usize,
    /// Fails the actions that it matches.
    pub fault: Option<fn(&Action) -> bool>,
}

impl MemoryDisk {
    pub fn bytes_used(&self) -> u64 {
        self.files.values().map(|file| file.length as u64).sum()
    }

    pub fn segment_files(&self) -> Vec<FileName> {
        self.files.keys().copied().filter(|name| matches!(name, FileName::Segment(_))).collect()
    }

    pub fn read_u32(&self, name: FileName, position: usize) -> u32 {
        u32::from_le_bytes(
            *self.files[&name].blocks[&(position / BLOCK)][position % BLOCK..]
                .first_chunk()
                .unwrap(),
        )
    }

    pub fn flip_bit(&mut self, name: FileName, position: usize) {
        let file = self.files.get_mut(&name).unwrap();
        let mut block = file.blocks[&(position / BLOCK)].to_vec();
        block[position % BLOCK] ^= 1;
        file.blocks.insert(position / BLOCK, block.into());
    }

    /// Each unsynced block and folder entry is lost with the given chance.
    pub fn lose_power(&mut self, random: &mut fastrand::Rng, loss: f64) {
        self.files.retain(|_, file| file.is_listed || random.f64() >= loss);
        for file in self.files.values_mut() {
            let survivors =
                std::mem::take(&mut file.blocks).into_iter().filter(|_| random.f64() >= loss);
            file.synced.extend(survivors);
            file.blocks = file.synced.clone();
            file.is_listed = true;
        }
    }
}

impl Disk for MemoryDisk {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        Ok(self.files.iter().map(|(name, file)| (*name, file.length as u64)).collect())
    }

    fn execute(&mut self, Request { file: name, action }: Request) -> io::Result<Reply> {
        if self.fault.is_some_and(|matches| matches(&action)) {
            return Err(io::Error::other("injected"));
        }
        self.syncs += usize::from(matches!(action, Action::Sync));
        if name == FileName::Folder {
            self.files.values_mut().for_each(|file| file.is_listed = true);
            return Ok(Reply::Done);
        }
        if matches!(action, Action::Allocate { .. }) {
            self.files.entry(name).or_default();
        }
        let file = self.files.get_mut(&name).ok_or(io::ErrorKind::NotFound)?;
        match action {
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
                let data = &data[..data.len().min(200 * BLOCK)];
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
            Action::Sync => file.synced = file.blocks.clone(),
            Action::Remove => drop(self.files.remove(&name)),
        }
        Ok(Reply::Done)
    }
}
