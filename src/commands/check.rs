//! `linerate check`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_ingest::boot_id;
use linerate_results::Verdict;
use linerate_results::units::{count, plural, printable};
use linerate_ring::Ring;
use linerate_storage::{
    BlockingDisk, CATALOG_FILE, Catalog, Damage, Directory, Folder, GroupOffsets, Inspection,
    JOURNAL_FILE, Loss, StorageError, inspect, rebuild_catalog,
};

const CURE: &str = "Restore the files from a backup, or add --repair.";

#[derive(Args)]
pub struct CheckArguments {
    /// The data directory of a server that is stopped
    #[arg(value_name = "DIR")]
    data_dir: PathBuf,
    /// Copy damaged bytes to DIR/damaged, and have readers go past the records that they held
    #[arg(long)]
    repair: bool,
}

/// All that is read from a directory whose catalog can be trusted.
struct Contents {
    catalog: Catalog,
    offsets: GroupOffsets,
    bad_journal_lines: Vec<usize>,
    log: Inspection,
}

struct Checker {
    directory: Directory,
    disk: BlockingDisk,
    repairs: bool,
    lines: Vec<String>,
}

pub fn check(CheckArguments { data_dir, repair }: CheckArguments) -> Result<Verdict> {
    let ring = Ring::new()?;
    let directory = Directory::lock_existing(&data_dir)?;
    let disk = BlockingDisk { files: directory.files(&ring)?, ring };
    let mut checker = Checker { directory, disk, repairs: repair, lines: Vec::new() };
    let verdict = checker.check();
    // The exit status says it all, so a closed pipe loses little.
    let _ = checker.lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", printable(line)));
    verdict
}

impl Checker {
    fn check(&mut self) -> Result<Verdict> {
        match self.read() {
            Err(StorageError::Unreadable { reason, .. }) => {
                self.lines.push(format!("damaged: {CATALOG_FILE}: {reason}"));
                if !self.repairs {
                    self.lines.push(format!(
                        "DAMAGED: no record can be read without the catalog. {CURE}"
                    ));
                    return Ok(Verdict::Fail);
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
        let log = inspect(&mut self.disk, &catalog, boot_id())?;
        Ok(Contents { catalog, offsets, bad_journal_lines, log })
    }

    fn repair_catalog(&mut self) -> Result<()> {
        let (salvaged, is_verified) = Catalog::salvage(&self.directory);
        let catalog = rebuild_catalog(&mut self.disk, &self.directory, &salvaged, boot_id())?;
        self.set_aside(CATALOG_FILE, 0..u64::MAX)?;
        self.directory.save(&catalog)?;
        let dropped = salvaged.names().filter(|name| catalog.get(name).is_none());
        self.lines
            .extend(dropped.map(|name| format!("dropped from the catalog: the topic {name}")));
        for (name, topic) in catalog.names().filter_map(|name| Some((name, catalog.get(name)?))) {
            let label = match salvaged.get(name) {
                None => "added to the catalog",
                Some(_) if !is_verified => "kept from the unverified catalog, so check its records",
                Some(_) => continue,
            };
            let partitions = plural(topic.partition_count() as u64, "partition");
            self.lines.push(format!("{label}: the topic {name}, with {partitions}"));
        }
        Ok(())
    }

    fn judge(&mut self, contents: Contents) -> Result<Verdict> {
        let Contents { catalog, mut offsets, bad_journal_lines, log } = contents;
        let mut journal = Vec::from_iter(
            bad_journal_lines.iter().map(|line| format!("damaged: {JOURNAL_FILE}, line {line}")),
        );
        if let Err(StorageError::Unreadable { reason, .. }) =
            offsets.check_reaches(&self.directory, log.journal_line)
        {
            journal.push(format!("damaged: {JOURNAL_FILE}: {reason}"));
        }
        let is_sound = log.is_sound() && journal.is_empty() && self.lines.is_empty();
        let is_journal_sound = journal.is_empty();
        self.lines.extend(findings(&log, &catalog).into_iter().chain(journal));
        self.lines.extend(log.notes.iter().map(|note| format!("note: {note}")));
        let readable = format!(
            "{} records in {} segments can be read",
            count(log.records),
            count(log.segments as u64)
        );
        let lost = count(
            log.losses.iter().map(|loss| loss.offsets.end.abs_diff(loss.offsets.start)).sum(),
        );
        let (verdict, conclusion) = if is_sound {
            (Verdict::Pass, format!("SOUND: {readable}."))
        } else if self.repairs {
            if !is_journal_sound {
                self.set_aside(JOURNAL_FILE, 0..u64::MAX)?;
                offsets.rewrite_after(&self.directory, log.journal_line)?;
                self.lines.push(format!(
                    "rewritten: {JOURNAL_FILE}; a group may be back at an earlier commit, or have \
                     none, and then reads records again"
                ));
            }
            self.repair_log(log)?;
            (Verdict::Pass, format!("REPAIRED: {readable}, and {lost} are written off."))
        } else {
            (Verdict::Fail, format!("DAMAGED: {readable}, and {lost} cannot. {CURE}"))
        };
        self.lines.push(conclusion);
        Ok(verdict)
    }

    fn repair_log(&mut self, log: Inspection) -> Result<()> {
        for damage in &log.damage {
            if let Damage::Bytes { file, positions } = damage {
                self.set_aside(&file.to_string(), positions.start.into()..positions.end.into())?;
            }
        }
        log.strays.iter().try_for_each(|file| self.set_aside(&file.to_string(), 0..u64::MAX))?;
        Ok(log.write_off(&mut self.disk)?)
    }

    /// Unless the file is gone.
    fn set_aside(&mut self, file: &str, positions: Range<u64>) -> Result<()> {
        if self.directory.path().join(file).exists() {
            let copy = self.directory.set_aside(file, positions)?;
            self.lines.push(format!("set aside: {}", copy.display()));
        }
        Ok(())
    }
}

fn findings(log: &Inspection, catalog: &Catalog) -> Vec<String> {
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
