//! `linerate check`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_ingest::boot_id;
use linerate_results::Verdict;
use linerate_results::units::{count, printable};
use linerate_ring::Ring;
use linerate_storage::{
    BlockingDisk, Catalog, Damage, Directory, GroupOffsets, Inspection, JOURNAL_FILE, Loss, inspect,
};

#[derive(Args)]
pub struct CheckArguments {
    /// The data directory of a server that is stopped
    #[arg(value_name = "DIR")]
    data_dir: PathBuf,
    /// Copy damaged bytes to DIR/damaged, and have readers go past the records that they held
    #[arg(long)]
    repair: bool,
}

pub fn check(CheckArguments { data_dir, repair }: CheckArguments) -> Result<Verdict> {
    let ring = Ring::new()?;
    let (directory, catalog) = Directory::open_existing(&data_dir)?;
    let mut disk = BlockingDisk { files: directory.files(&ring)?, ring };
    let (mut offsets, bad_lines) = GroupOffsets::salvage(&directory, &catalog)?;
    let log = inspect(&mut disk, &catalog, boot_id())?;

    let mut lines = findings(&log, &catalog);
    lines.extend(bad_lines.iter().map(|line| format!("damaged: {JOURNAL_FILE}, line {line}")));
    let is_sound = log.is_sound() && bad_lines.is_empty();
    let readable = format!(
        "{} records in {} segments can be read",
        count(log.records),
        count(log.segments as u64)
    );
    let lost =
        count(log.losses.iter().map(|loss| loss.offsets.end.abs_diff(loss.offsets.start)).sum());
    if is_sound {
        lines.push(format!("SOUND: {readable}."));
    } else if repair {
        let stretches = log.damage.iter().filter_map(|damage| match damage {
            Damage::Bytes { file, positions } => {
                Some((file.to_string(), positions.start.into()..positions.end.into()))
            }
            Damage::Segment { .. } | Damage::Checkpoints { .. } => None,
        });
        let journal = (!bad_lines.is_empty()).then(|| JOURNAL_FILE.to_owned());
        let whole_files = log.strays.iter().map(ToString::to_string).chain(journal);
        for (file, positions) in stretches.chain(whole_files.map(|file| (file, 0..u64::MAX))) {
            lines.push(format!("set aside: {}", directory.set_aside(&file, positions)?.display()));
        }
        log.write_off(&mut disk)?;
        if !bad_lines.is_empty() {
            offsets.rewrite(&directory)?;
        }
        lines.push(format!("REPAIRED: {readable}, and {lost} are written off."));
    } else {
        lines.push(format!(
            "DAMAGED: {readable}, and {lost} cannot. Restore the files from a backup, or add --repair."
        ));
    }
    // The exit status says it all, so a closed pipe loses little.
    let _ = lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", printable(line)));
    Ok(if is_sound || repair { Verdict::Pass } else { Verdict::Fail })
}

fn findings(log: &Inspection, catalog: &Catalog) -> Vec<String> {
    let damage = log.damage.iter().map(|damage| match damage {
        Damage::Bytes { file, positions } => {
            format!("damaged: {file} at byte {}, up to byte {}", positions.start, positions.end)
        }
        Damage::Segment { lane, number } => {
            format!("damaged: segment {number} of lane {lane} is missing, or has lost its header")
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
