//! Reads all of a stopped server's data directory, and finds or repairs damage.

use std::ops::Range;
use std::path::Path;

use linerate_ring::Ring;

use crate::catalog::Catalog;
use crate::catalog_file::CATALOG_FILE;
use crate::directory::Directory;
use crate::error::StorageError;
use crate::files::BlockingDisk;
use crate::folder::Folder;
use crate::group_offsets::{GroupOffsets, JOURNAL_FILE};
use crate::recovery::{Damage, Inspection, Loss, inspect, rebuild_catalog};

type Result<T, E = StorageError> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy)]
pub enum Condition {
    Sound(Totals),
    Repaired(Totals),
    Damaged(Totals),
    /// The catalog cannot be trusted, so nothing else was read.
    WithoutCatalog,
}

#[derive(Debug, Clone, Copy)]
pub struct Totals {
    /// That can be read.
    pub records: u64,
    pub lost: u64,
    pub segments: u64,
}

/// All that is read from a directory whose catalog can be trusted.
struct Contents {
    catalog: Catalog,
    offsets: GroupOffsets,
    bad_journal_lines: Vec<usize>,
    log: Inspection,
}

pub struct Checker {
    directory: Directory,
    disk: BlockingDisk,
    boot: u64,
    repairs: bool,
    findings: Vec<String>,
}

impl Checker {
    /// `boot` is as in [`crate::Start`].
    pub fn open(path: &Path, ring: Ring<()>, boot: u64, repairs: bool) -> Result<Self> {
        let directory = Directory::lock_existing(path)?;
        let disk = BlockingDisk { files: directory.files(&ring)?, ring };
        Ok(Self { directory, disk, boot, repairs, findings: Vec::new() })
    }

    /// A line for each thing that was found or changed, even if the check then failed.
    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    pub fn check(&mut self) -> Result<Condition> {
        match self.read() {
            Err(StorageError::Unreadable { reason, .. }) => {
                self.findings.push(format!("damaged: {CATALOG_FILE}: {reason}"));
                if !self.repairs {
                    return Ok(Condition::WithoutCatalog);
                }
                self.repair_catalog()?;
                let contents = self.read()?;
                self.judge(contents)
            }
            Ok(contents) if self.repairs && contents.log.has_unlisted_topic => {
                self.repair_catalog()?;
                let contents = self.read()?;
                self.judge(contents)
            }
            contents => self.judge(contents?),
        }
    }

    fn read(&mut self) -> Result<Contents, StorageError> {
        let catalog = Catalog::load(&self.directory)?;
        let (offsets, bad_journal_lines) = GroupOffsets::salvage(&self.directory, &catalog)?;
        let log = inspect(&mut self.disk, &catalog, self.boot)?;
        Ok(Contents { catalog, offsets, bad_journal_lines, log })
    }

    fn repair_catalog(&mut self) -> Result<()> {
        let (salvaged, is_verified) = Catalog::salvage(&self.directory);
        let catalog = rebuild_catalog(&mut self.disk, &self.directory, &salvaged, self.boot)?;
        self.set_aside(CATALOG_FILE, 0..u64::MAX)?;
        self.directory.save(&catalog)?;
        let dropped = salvaged.names().filter(|name| catalog.get(name).is_none());
        self.findings
            .extend(dropped.map(|name| format!("dropped from the catalog: the topic {name}")));
        for (name, topic) in catalog.names().filter_map(|name| Some((name, catalog.get(name)?))) {
            let label = match salvaged.get(name) {
                None => "added to the catalog",
                Some(_) if !is_verified => "kept from the unverified catalog, so check its records",
                Some(_) => continue,
            };
            let partitions = topic.partition_count();
            let plural = if partitions == 1 { "" } else { "s" };
            self.findings
                .push(format!("{label}: the topic {name}, with {partitions} partition{plural}"));
        }
        Ok(())
    }

    fn judge(&mut self, contents: Contents) -> Result<Condition> {
        let Contents { catalog, mut offsets, bad_journal_lines, log } = contents;
        let mut journal = Vec::from_iter(
            bad_journal_lines.iter().map(|line| format!("damaged: {JOURNAL_FILE}, line {line}")),
        );
        if let Err(StorageError::Unreadable { reason, .. }) =
            offsets.check_reaches(&self.directory, log.journal_line)
        {
            journal.push(format!("damaged: {JOURNAL_FILE}: {reason}"));
        }
        let is_sound = log.is_sound() && journal.is_empty() && self.findings.is_empty();
        let is_journal_sound = journal.is_empty();
        self.findings.extend(describe(&log, &catalog).into_iter().chain(journal));
        self.findings.extend(log.notes.iter().map(|note| format!("note: {note}")));
        let lost = log.losses.iter().map(|loss| loss.offsets.end.abs_diff(loss.offsets.start));
        let totals =
            Totals { records: log.records, lost: lost.sum(), segments: log.segments as u64 };
        Ok(if is_sound {
            Condition::Sound(totals)
        } else if self.repairs {
            if !is_journal_sound {
                self.set_aside(JOURNAL_FILE, 0..u64::MAX)?;
                offsets.rewrite_after(&self.directory, log.journal_line)?;
                self.findings.push(format!(
                    "rewritten: {JOURNAL_FILE}; a group may be back at an earlier commit, or have \
                     none, and then reads records again"
                ));
            }
            self.repair_log(log)?;
            Condition::Repaired(totals)
        } else {
            Condition::Damaged(totals)
        })
    }

    fn repair_log(&mut self, log: Inspection) -> Result<()> {
        for damage in &log.damage {
            if let Damage::Bytes { file, positions } = damage {
                self.set_aside(&file.to_string(), positions.start.into()..positions.end.into())?;
            }
        }
        log.strays.iter().try_for_each(|file| self.set_aside(&file.to_string(), 0..u64::MAX))?;
        log.write_off(&mut self.disk)
    }

    /// Unless the file is gone.
    fn set_aside(&mut self, file: &str, positions: Range<u64>) -> Result<()> {
        if self.directory.path().join(file).exists() {
            let copy = self.directory.set_aside(file, positions)?;
            self.findings.push(format!("set aside: {}", copy.display()));
        }
        Ok(())
    }
}

fn describe(log: &Inspection, catalog: &Catalog) -> Vec<String> {
    let damage = log.damage.iter().map(|damage| match damage {
        Damage::Bytes { file, positions } => {
            format!("damaged: {file} at byte {}, up to byte {}", positions.start, positions.end)
        }
        Damage::Segment { lane, number } => {
            format!("damaged: segment {number} of lane {lane} is missing, or too damaged to be recognised")
        }
        Damage::Checkpoints { lane } => format!(
            "damaged: every checkpoint of lane {lane}; a repair cannot tell expired records from lost ones"
        ),
    });
    let strays =
        log.strays.iter().map(|file| format!("damaged: {file} at byte 0, if it held that segment"));
    let losses = log.losses.iter().map(|Loss { topic, partition, offsets }| {
        let topic = catalog.name_of(*topic).unwrap_or_default();
        format!(
            "lost: {topic}, partition {partition}, offsets {} to {}",
            offsets.start,
            offsets.end - 1
        )
    });
    damage.chain(strays).chain(losses).collect()
}
