//! What a result says about the machine. What cannot be found out is "unknown".

use std::path::Path;

use linerate_results::{Hardware, Versions};
use procfs_core::process::MountInfos;
use procfs_core::{CpuInfo, FromRead, Meminfo};

const UNKNOWN: &str = "unknown";

pub(crate) fn hardware(cores: usize) -> Hardware {
    let cpu = CpuInfo::from_file("/proc/cpuinfo").ok();
    let huge_pages =
        std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    Hardware {
        cpu: cpu.as_ref().and_then(|cpu| cpu.model_name(0)).unwrap_or(UNKNOWN).to_owned(),
        cores,
        memory_bytes: Meminfo::from_file("/proc/meminfo").map_or(0, |memory| memory.mem_total),
        is_virtual: cpu
            .as_ref()
            .and_then(|cpu| cpu.flags(0))
            .is_some_and(|flags| flags.contains(&"hypervisor")),
        // The mode in force is the one in brackets.
        huge_pages: huge_pages.split(['[', ']']).nth(1).unwrap_or(UNKNOWN).to_owned(),
    }
}

pub(crate) fn versions() -> Versions {
    Versions {
        linerate: env!("CARGO_PKG_VERSION").to_owned(),
        is_debug_build: cfg!(debug_assertions),
        kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The type of the file system that holds `path`, like `ext4`.
pub fn file_system_of(path: &Path) -> String {
    let find = || {
        let path = path.canonicalize().ok()?;
        let mounts = MountInfos::from_file("/proc/self/mountinfo").ok()?;
        let above = mounts.into_iter().filter(|mount| path.starts_with(&mount.mount_point));
        // Of equals the last is taken, which is the one mounted on top.
        Some(above.max_by_key(|mount| mount.mount_point.as_os_str().len())?.fs_type)
    };
    find().unwrap_or_else(|| UNKNOWN.to_owned())
}
