//! The catalog, the offsets journal and the checkpoints: changes to them, and damage.

use std::collections::BTreeMap;

use linerate_storage::*;

use super::model::Model;
use crate::memory_folder::MemoryFolder;
use crate::rig::Rig;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SmallFile {
    InFolder(&'static str),
    Checkpoint(FileName),
}

pub struct SmallFiles {
    folder: MemoryFolder,
    offsets: GroupOffsets,
    /// The group's offset, which rises by one with each commit.
    committed: Option<i64>,
    older_copies: BTreeMap<SmallFile, Vec<Vec<u8>>>,
}

fn group_offset(offsets: &GroupOffsets) -> Option<i64> {
    offsets.get("readers", 0, 0).map(|committed| committed.offset)
}

fn as_json(catalog: &Catalog) -> String {
    serde_json::to_string(catalog).unwrap()
}

impl SmallFiles {
    pub fn new(rig: &mut Rig) -> Self {
        let (folder, offsets, older_copies) = Default::default();
        let mut files = Self { folder, offsets, committed: None, older_copies };
        Catalog::default().save(&files.folder).unwrap();
        files.keep_copies(rig);
        files.save_catalog(rig);
        files
    }

    fn save_catalog(&self, rig: &mut Rig) {
        rig.catalog.save(&self.folder).unwrap();
        rig.store.keep_topics(&rig.catalog);
    }

    /// Makes or deletes a topic without records, or commits an offset.
    pub fn change(&mut self, rig: &mut Rig) {
        self.keep_copies(rig);
        if let Some(name) = rig.random.choice([Some("a"), Some("b"), None, None]).unwrap() {
            if !rig.catalog.remove(name) {
                rig.catalog.insert(name, 1, 1);
            }
            return self.save_catalog(rig);
        }
        let offset = *self.committed.insert(self.committed.unwrap_or(0) + 1);
        let committed = Committed { topic: 0, partition: 0, offset, metadata: String::new() };
        self.offsets.commit(&self.folder, "readers", vec![committed]).unwrap();
        rig.store.note_journal_line(self.offsets.synced_line());
    }

    fn all(rig: &mut Rig) -> Vec<SmallFile> {
        let names = rig.disk.list().unwrap().into_iter().map(|(name, _)| name);
        let checkpoints = names.filter(|name| matches!(name, FileName::Checkpoint { .. }));
        let in_folder = [CATALOG_FILE, JOURNAL_FILE].map(SmallFile::InFolder);
        in_folder.into_iter().chain(checkpoints.map(SmallFile::Checkpoint)).collect()
    }

    fn read(&self, rig: &Rig, file: SmallFile) -> Option<Vec<u8>> {
        match file {
            SmallFile::InFolder(name) => self.folder.read(name).ok(),
            SmallFile::Checkpoint(name) => Some(rig.disk.contents(name)),
        }
    }

    fn put(&self, rig: &mut Rig, file: SmallFile, contents: Option<&[u8]>) {
        match file {
            SmallFile::InFolder(name) => self.folder.put(name, contents),
            SmallFile::Checkpoint(name) => rig.disk.put(name, contents),
        }
    }

    fn keep_copies(&mut self, rig: &mut Rig) {
        for file in Self::all(rig) {
            let contents = self.read(rig, file);
            self.older_copies.entry(file).or_default().extend(contents);
        }
    }

    /// As a server starts.
    fn start(&self, rig: &mut Rig) -> Result<(Catalog, GroupOffsets), StorageError> {
        let catalog = Catalog::load(&self.folder)?;
        let offsets = GroupOffsets::load(&self.folder, &catalog)?;
        let share = rig.recover(&catalog, |line| offsets.check_reaches(&self.folder, line))?;
        rig.store = Store::new(share)?;
        Ok((catalog, offsets))
    }

    /// Flips a bit of one file, or empties it, deletes it or puts an older copy in its place.
    /// Returns the file and its right contents.
    fn damage(&self, rig: &mut Rig, spares_checkpoints: bool) -> Option<(SmallFile, Vec<u8>)> {
        let files = Self::all(rig);
        let choice =
            if spares_checkpoints || rig.random.bool() { &files[..2] } else { &files[2..] };
        let file = *rig.random.choice(choice)?;
        let right = self.read(rig, file)?;
        let wrong = match rig.random.u8(..6) {
            0 => None,
            1 => Some(Vec::new()),
            2 | 3 => Some(rig.random.choice(self.older_copies.get(&file)?)?.clone()),
            _ => {
                let mut flipped = right.clone();
                let used = right.iter().rposition(|byte| *byte != 0)?;
                flipped[rig.random.usize(..=used)] ^= 1 << rig.random.u8(..8);
                Some(flipped)
            }
        };
        self.put(rig, file, wrong.as_deref());
        Some((file, right))
    }

    /// After an orderly stop, any damage must be refused or do no harm at all. The right file is
    /// then put back, unless it is a checkpoint that was not missed.
    pub fn strike_after_stop(&mut self, rig: &mut Rig, model: &mut Model) {
        self.offsets.close(&self.folder).unwrap();
        let Some((file, right)) = self.damage(rig, false) else { return };
        rig.faults.clear();
        match self.start(rig) {
            Ok((catalog, offsets)) => {
                let found = (as_json(&catalog), group_offset(&offsets));
                assert_eq!(found, (as_json(&rig.catalog), self.committed), "{file:?} was believed");
                model.check(rig);
            }
            Err(error) => assert!(matches!(file, SmallFile::InFolder(_)), "{error}"),
        }
        if matches!(file, SmallFile::InFolder(_)) {
            self.put(rig, file, Some(&right));
        }
    }

    /// After a crash, the newest changes to topics without records and to offsets may be undone,
    /// and expired records may be reported as lost. No record may go, so long as the power held.
    pub fn strike_after_crash(&mut self, rig: &mut Rig, model: &Model, has_lost_power: bool) {
        let sound_disk = rig.disk.clone();
        let mut model = model.clone();
        let Some((file, right)) = self.damage(rig, has_lost_power) else { return };
        if let Ok((catalog, offsets)) = self.start(rig) {
            assert!(group_offset(&offsets) <= self.committed, "{file:?} invented a commit");
            if catalog.get("logs").is_some() {
                model.check_nothing_is_lost(rig);
            }
        }
        self.put(rig, file, Some(&right));
        self.start(rig).unwrap();
        model.check_nothing_is_lost(rig);
        rig.disk = sound_disk;
    }

    /// Uses the rig's own start of the store.
    pub fn reload(&mut self, rig: &mut Rig) {
        self.offsets = GroupOffsets::load(&self.folder, &rig.catalog).unwrap();
        assert_eq!(group_offset(&self.offsets), self.committed);
        self.offsets.sync_loaded(&self.folder).unwrap();
        rig.store.note_journal_line(self.offsets.synced_line());
        self.keep_copies(rig);
    }
}
