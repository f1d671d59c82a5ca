//! Settings and conditions of the machine that commonly spoil a run.

use std::collections::BTreeSet;
use std::path::Path;

use linerate_metrics::Note;
use linerate_metrics::units::{count, memory, percent};
use procfs_core::{ExplicitSystemInfo, FromReadSI, KernelStats};
use rustix::process::{Resource, getrlimit};

use crate::devices;
use crate::sysfs::{entries, number, text};

const STOLEN_MAX: f64 = 0.05;
/// What 10GbE holds in flight over a round trip of about 3 ms.
const SOCKET_BYTES_MIN: u64 = 4 << 20;
const MTU_MIN: u64 = 1500;
const MEGABITS_MIN: u64 = 10_000;
/// The `front-ends` scenario's connections, with room to spare.
const FILES_MIN: u64 = 8192;

/// Create it before the measurements, since steal time shows only while the machine is busy.
pub struct Observer {
    ticks: Option<Ticks>,
}

impl Observer {
    pub fn start() -> Self {
        Self { ticks: ticks_so_far() }
    }

    /// `cores` are those that a run is pinned to, and `disk` is the number of the device that it writes to.
    pub fn notes(&self, cores: &[usize], disk: Option<u64>) -> Vec<Note> {
        let ticks = self.ticks.zip(ticks_so_far());
        let stolen = ticks.map(|(before, now)| {
            now.stolen.saturating_sub(before.stolen) as f64
                / now.busy.saturating_sub(before.busy).max(1) as f64
        });
        let mut notes = notes_from(Path::new("/"), stolen);
        notes.extend(devices::notes(Path::new("/"), cores, disk, linerate_net::is_offloaded));
        notes.extend(cpu_quota());
        notes.push(note(
            "open files",
            getrlimit(Resource::Nofile).maximum,
            |files| format!("up to {}", count(*files)),
            |files| *files < FILES_MIN,
            "Each producer needs one; raise the hard limit, `ulimit -Hn`.",
        ));
        notes
    }
}

/// What the parsers of `/proc` need to know of this machine. No caller reads a time of day.
pub fn system_info() -> ExplicitSystemInfo {
    ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: rustix::param::clock_ticks_per_second(),
        page_size: rustix::param::page_size() as u64,
        is_little_endian: cfg!(target_endian = "little"),
    }
}

/// Of all cores.
#[derive(Clone, Copy)]
struct Ticks {
    /// By a virtual machine's host.
    stolen: u64,
    busy: u64,
}

fn ticks_so_far() -> Option<Ticks> {
    let all = KernelStats::from_file("/proc/stat", &system_info()).ok()?.total;
    let stolen = all.steal?;
    Some(Ticks {
        stolen,
        busy: stolen + all.user + all.nice + all.system + all.irq? + all.softirq?,
    })
}

fn note<T>(
    name: &str,
    found: Option<T>,
    show: impl Fn(&T) -> String,
    spoils: impl Fn(&T) -> bool,
    advice: &str,
) -> Note {
    Note {
        name: name.to_owned(),
        value: found.as_ref().map_or("unknown".to_owned(), show),
        advice: found.filter(spoils).map(|_| advice.to_owned()),
    }
}

fn notes_from(root: &Path, stolen: Option<f64>) -> Vec<Note> {
    let policies = entries(root.join("sys/devices/system/cpu/cpufreq"));
    let governors = BTreeSet::from_iter(
        policies.iter().filter_map(|policy| text(policy.join("scaling_governor"))),
    );
    let caps =
        ["tcp_rmem", "tcp_wmem"].map(|name| number(root.join("proc/sys/net/ipv4").join(name)));
    let huge_pages = text(root.join("sys/kernel/mm/transparent_hugepage/enabled"));
    vec![
        note(
            "CPU governor",
            (!governors.is_empty()).then(|| Vec::from_iter(governors).join(", ")),
            String::clone,
            |names| names != "performance",
            "Cores that slow down add latency; run `cpupower frequency-set -g performance`.",
        ),
        note(
            "steal time",
            stolen,
            |share| format!("{} of the busy time", percent(*share)),
            |share| *share > STOLEN_MAX,
            "The host gives these cores to others, so figures will vary; use dedicated cores.",
        ),
        note(
            "socket buffers",
            caps[0].zip(caps[1]),
            |&(read, write)| format!("up to {} in, {} out", memory(read), memory(write)),
            |&(read, write)| read.min(write) < SOCKET_BYTES_MIN,
            "A stream carries at most this in each round trip; raise net.ipv4.tcp_rmem and tcp_wmem.",
        ),
        of_interfaces(
            root,
            ["MTU", "mtu", ""],
            MTU_MIN,
            "Small packets cost CPU; look for a tunnel, or raise it with `ip link set`.",
        ),
        of_interfaces(
            root,
            ["NIC speed", "speed", " Mbit/s"],
            MEGABITS_MIN,
            "That is below 10GbE, and limits a run with another host.",
        ),
        note(
            "huge pages",
            huge_pages.as_ref().and_then(|modes| modes.split(['[', ']']).nth(1)),
            |mode| (*mode).to_owned(),
            |mode| *mode == "never",
            "Direct I/O costs more CPU; set transparent_hugepage/enabled to madvise.",
        ),
    ]
}

/// A note on one setting of the network interfaces that are up. It advises if all are below
/// `least`.
fn of_interfaces(root: &Path, [name, file, unit]: [&str; 3], least: u64, advice: &str) -> Note {
    let interfaces = entries(root.join("sys/class/net"));
    let has_cards = interfaces.iter().any(|path| path.join("device").exists());
    let found = Vec::from_iter(interfaces.into_iter().filter_map(|path| {
        text(path.join("operstate")).filter(|state| state == "up")?;
        // Bridges and containers' ends claim 10 Gbit/s, and would hide a slow card.
        (path.join("device").exists() || !has_cards).then_some(())?;
        Some((path.file_name()?.display().to_string(), number(path.join(file))?))
    }));
    let show =
        |(interface, value): &(String, u64)| format!("{}{unit} on {interface}", count(*value));
    note(
        name,
        (!found.is_empty()).then_some(found),
        |found| Vec::from_iter(found.iter().map(show)).join(", "),
        |found| found.iter().all(|(_, value)| *value < least),
        advice,
    )
}

/// A note only if a cgroup grants less CPU than the cores that may be used.
fn cpu_quota() -> Option<Note> {
    let cores = rustix::thread::sched_getaffinity(None).ok()?.count() as usize;
    let granted = std::thread::available_parallelism().ok()?.get();
    (granted < cores).then(|| Note {
        name: "CPU quota".to_owned(),
        value: format!("about {granted} of {cores} cores"),
        advice: Some("Threads are paused when it runs out; lift the limit.".to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn notes_of(values: [&str; 5], stolen: f64) -> Vec<Note> {
        let root = tempfile::tempdir().unwrap();
        let paths = [
            "sys/devices/system/cpu/cpufreq/policy0/scaling_governor",
            "proc/sys/net/ipv4/tcp_wmem",
            "sys/class/net/eth0/mtu",
            "sys/class/net/eth0/speed",
            "sys/kernel/mm/transparent_hugepage/enabled",
        ];
        let fixed = [
            ("proc/sys/net/ipv4/tcp_rmem", "4096\t131072\t6291456"),
            ("sys/class/net/eth0/operstate", "up"),
            ("sys/class/net/eth0/device", ""),
            ("sys/class/net/veth0/operstate", "up"),
            ("sys/class/net/veth0/speed", "10000"),
            ("sys/class/net/eth1/device", ""),
            ("sys/class/net/eth1/operstate", "down"),
            ("sys/class/net/eth1/speed", "100000"),
        ];
        for (path, value) in paths.into_iter().zip(values).chain(fixed) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{value}\n")).unwrap();
        }
        notes_from(root.path(), Some(stolen))
    }

    #[test]
    fn only_what_spoils_a_run_gets_advice() {
        let bad =
            notes_of(["powersave", "4096 16384 212992", "1400", "1000", "always [never]"], 0.2);
        assert!(bad.iter().all(|note| note.advice.is_some()), "{bad:?}");
        assert_eq!(bad[4].value, "1,000 Mbit/s on eth0");

        // A virtual card gives its speed as -1.
        let good =
            notes_of(["performance", "4096 16384 4194304", "9000", "-1", "[madvise] never"], 0.0);
        assert!(good.iter().all(|note| note.advice.is_none()), "{good:?}");
        assert_eq!([&good[4].value, &good[5].value], ["unknown", "madvise"]);
    }
}
