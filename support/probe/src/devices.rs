//! What spoils a fast network card or disk: its place, its interrupts, its queues and its offloads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use linerate_metrics::Note;
use linerate_metrics::units::plural;
use linerate_net::Offload;

use crate::sysfs::{entries, number, text};

/// One core takes in about 10 Gbit/s, so this many queues serve any card.
const QUEUES_ENOUGH: usize = 4;
/// Each with its name in `ethtool -K`.
const OFFLOADS: [(Offload, &str); 4] = [
    (Offload::ReceiveChecksum, "rx"),
    (Offload::SendChecksum, "tx"),
    (Offload::TcpSegmentation, "tso"),
    (Offload::GenericReceive, "gro"),
];

struct Device {
    name: String,
    /// Its folder in `/sys`, with links resolved, so that the folders above it are its bus.
    folder: PathBuf,
    queues: usize,
    more_queues: String,
}

impl Device {
    fn card(folder: PathBuf) -> Option<Self> {
        text(folder.join("operstate")).filter(|state| state == "up")?;
        let name = folder.file_name()?.display().to_string();
        let queues = entries(folder.join("queues"));
        let is_receiving = |queue: &&PathBuf| {
            queue.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"rx-"))
        };
        Some(Self {
            queues: queues.iter().filter(is_receiving).count(),
            more_queues: format!(
                "Few cores then do all of its receiving; add queues with `ethtool -L {name} combined N`."
            ),
            folder: folder.join("device").canonicalize().ok()?,
            name,
        })
    }

    fn disk(root: &Path, device: u64) -> Option<Self> {
        let numbers = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
        let part = root.join("sys/dev/block").join(numbers).canonicalize().ok()?;
        let folder = part.ancestors().take(2).find(|folder| folder.join("mq").exists())?;
        Some(Self {
            name: folder.file_name()?.display().to_string(),
            queues: entries(folder.join("mq")).len(),
            more_queues:
                "Cores then share a queue; use NVMe, or give the virtual disk more queues."
                    .to_owned(),
            folder: folder.to_owned(),
        })
    }

    fn on_its_bus(&self, file: &str) -> Option<PathBuf> {
        self.folder.ancestors().map(|folder| folder.join(file)).find(|path| path.exists())
    }
}

/// From a list like `0-3,8`.
fn cores_in(path: PathBuf) -> BTreeSet<usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text(path).unwrap_or_default().split(',').filter_map(range).flatten().collect()
}

fn note(device: &Device, subject: &str, value: String, advice: Option<String>) -> Note {
    Note { name: format!("{} {subject}", device.name), value, advice }
}

/// For each real card that is up, and for the disk with this device number.
pub(crate) fn notes(
    root: &Path,
    pinned: &[usize],
    disk: Option<u64>,
    is_offloaded: impl Fn(&str, Offload) -> Option<bool>,
) -> Vec<Note> {
    let mut notes = Vec::new();
    for card in entries(root.join("sys/class/net")).into_iter().filter_map(Device::card) {
        notes.extend(placement(root, &card, pinned));
        notes.extend(queues(&card, pinned));
        notes.extend(offloads(&card, &is_offloaded));
    }
    if let Some(disk) = disk.and_then(|device| Device::disk(root, device)) {
        notes.extend(placement(root, &disk, pinned));
        notes.extend(queues(&disk, pinned));
    }
    notes
}

/// Nothing on a machine with one NUMA node.
fn placement(root: &Path, device: &Device, pinned: &[usize]) -> Vec<Note> {
    let node_list = |node: u64| root.join(format!("sys/devices/system/node/node{node}/cpulist"));
    let nodes = cores_in(root.join("sys/devices/system/node/online"));
    let node = device.on_its_bus("numa_node").and_then(number);
    let Some(node) = node.filter(|_| nodes.len() > 1) else { return Vec::new() };
    let list = text(node_list(node)).unwrap_or_default();
    let near = cores_in(node_list(node));
    let far = pinned.iter().filter(|core| !near.contains(core)).count();
    let mut notes = vec![note(
        device,
        "NUMA node",
        format!("{node}, with {far} of {} on another", plural(pinned.len() as u64, "pinned core")),
        (far > 0).then(|| {
            format!("Its bytes cross between sockets; choose --client-cores and --server-cores from {list}.")
        }),
    )];

    let pinned_nodes = nodes.iter().map(|node| cores_in(node_list(*node as u64)));
    let beside_pinned = pinned_nodes.filter(|cores| pinned.iter().any(|core| cores.contains(core)));
    let beside_pinned = BTreeSet::from_iter(beside_pinned.flatten());
    let served_by = |interrupt: &PathBuf| {
        let cores = cores_in(
            root.join("proc/irq").join(interrupt.file_name()?).join("effective_affinity_list"),
        );
        Some(cores).filter(|cores| !cores.is_empty())
    };
    let interrupts = device.on_its_bus("msi_irqs").map(entries).unwrap_or_default();
    let interrupts = Vec::from_iter(interrupts.iter().filter_map(served_by));
    let far = interrupts.iter().filter(|cores| cores.is_disjoint(&beside_pinned)).count();
    notes.extend((!interrupts.is_empty()).then(|| {
        // With one for each core of the machine, about half are far and no harm is done.
        let is_spoilt = 4 * far > 3 * interrupts.len();
        note(
            device,
            "interrupts",
            format!("{far} of {} on another NUMA node than the pinned cores", interrupts.len()),
            is_spoilt.then(|| {
                "Stop irqbalance, and write cores beside the pinned ones to /proc/irq/N/smp_affinity_list.".to_owned()
            }),
        )
    }));
    notes
}

fn queues(device: &Device, pinned: &[usize]) -> Option<Note> {
    // On a small machine one queue is enough.
    let wanted = (pinned.len() / 2).min(QUEUES_ENOUGH);
    let value = format!("{} for {}", device.queues, plural(pinned.len() as u64, "core"));
    let advice = (device.queues < wanted).then(|| device.more_queues.clone());
    (device.queues > 0).then(|| note(device, "queues", value, advice))
}

fn offloads(card: &Device, is_offloaded: impl Fn(&str, Offload) -> Option<bool>) -> Option<Note> {
    let known = OFFLOADS
        .iter()
        .filter_map(|(offload, name)| Some((*name, is_offloaded(&card.name, *offload)?)));
    let known = Vec::from_iter(known);
    known.first()?;
    let off = Vec::from_iter(known.iter().filter(|(_, is_on)| !is_on).map(|(name, _)| *name));
    Some(match off.is_empty() {
        true => note(card, "offloads", "on".to_owned(), None),
        false => {
            let cure = format!("ethtool -K {} {} on", card.name, off.join(" on "));
            let advice = format!("Each packet then costs CPU; run `{cure}`.");
            note(card, "offloads", format!("{} off", off.join(", ")), Some(advice))
        }
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// The names of the notes with advice, on a machine whose card and disk are on the second of
    /// two nodes, with their interrupts on `interrupt_core`.
    fn spoilt(pinned: &[usize], interrupt_core: &str, queues: usize, has_gro: bool) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("sys/devices/system/node/online", "0-1");
        write("sys/devices/system/node/node0/cpulist", "0-7");
        write("sys/devices/system/node/node1/cpulist", "8-15");
        write("sys/devices/pci/numa_node", "1");
        write("sys/devices/pci/msi_irqs/40", "");
        write("sys/devices/pci/nvme0n1/nvme0n1p1/partition", "1");
        write("proc/irq/40/effective_affinity_list", interrupt_core);
        write("sys/class/net/eth0/operstate", "up");
        write("sys/class/net/veth0/operstate", "up");
        write("sys/dev/block/other", "");
        for queue in 0..queues {
            write(&format!("sys/class/net/eth0/queues/rx-{queue}/rps_cpus"), "");
            write(&format!("sys/class/net/eth0/queues/tx-{queue}/xps_cpus"), "");
            write(&format!("sys/devices/pci/nvme0n1/mq/{queue}/cpu_list"), "");
        }
        let link =
            |to: &str, from: &str| symlink(root.path().join(to), root.path().join(from)).unwrap();
        link("sys/devices/pci", "sys/class/net/eth0/device");
        link("sys/devices/pci/nvme0n1/nvme0n1p1", "sys/dev/block/259:1");
        let is_offloaded = |_: &str, offload| Some(has_gro || offload != Offload::GenericReceive);
        let notes = notes(root.path(), pinned, Some(rustix::fs::makedev(259, 1)), is_offloaded);
        assert_eq!(notes.len(), 7, "{notes:?}");
        notes.into_iter().filter(|note| note.advice.is_some()).map(|note| note.name).collect()
    }

    #[test]
    fn each_fault_of_a_device_gets_advice_and_nothing_else_does() {
        let near = [8, 9, 10, 11];
        assert_eq!(spoilt(&near, "12", 2, true), [""; 0]);
        assert_eq!(spoilt(&[0, 1], "2", 2, true), ["eth0 NUMA node", "nvme0n1 NUMA node"]);
        assert_eq!(spoilt(&near, "0", 2, true), ["eth0 interrupts", "nvme0n1 interrupts"]);
        assert_eq!(spoilt(&near, "12", 1, true), ["eth0 queues", "nvme0n1 queues"]);
        assert_eq!(spoilt(&near, "12", 2, false), ["eth0 offloads"]);
    }
}
