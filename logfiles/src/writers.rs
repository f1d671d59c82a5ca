//! Whether a file's writer may still be at work, as far as `/proc` shows.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustc_hash::FxHashSet;
use rustix::fs::fstatfs;
use rustix::process::geteuid;

use crate::input::{CLOCK_LAG_NS, FileId, Input, SECOND_NS, changed_ns, id_of, now_ns};

/// The inode that Linux gives the first namespace of process ids, which shows every process.
const HOST_NAMESPACE: u64 = 0xefff_fffc;
/// NFS, SMB in its three forms, Ceph, 9P, Lustre and FUSE, whose writers may be on other hosts.
const SHARED_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x00c3_6400, 0x0102_1997, 0x0bd0_0bd0, 0x6573_5546];

/// The files that were open for writing at the last look.
#[derive(Default)]
pub(crate) struct Writers {
    files: FxHashSet<FileId>,
    looked_ns: i64,
}

impl Writers {
    /// Whether a process that this one can see has the file open for writing.
    pub(crate) fn has(&mut self, metadata: &Metadata) -> bool {
        let now_ns = now_ns();
        let id = id_of(metadata);
        let is_stale = match self.files.contains(&id) {
            true => now_ns - self.looked_ns > SECOND_NS,
            false => self.looked_ns < changed_ns(metadata).saturating_add(CLOCK_LAG_NS),
        };
        if is_stale {
            self.files = written_files();
            self.looked_ns = now_ns;
        }
        self.files.contains(&id)
    }
}

fn written_files() -> FxHashSet<FileId> {
    let children = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten();
    let mut files = FxHashSet::default();
    for process in children(Path::new("/proc")) {
        if !process.file_name().as_encoded_bytes()[0].is_ascii_digit() {
            continue;
        }
        for descriptor in children(&process.path().join("fd")) {
            // The link's own mode tells how the file was opened.
            if descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
                && let Ok(metadata) = descriptor.path().metadata()
            {
                files.extend(metadata.is_file().then(|| id_of(&metadata)));
            }
        }
    }
    files
}

/// Whether the file is on this host's own disk, and this user may look at its owner's processes.
pub(crate) fn would_show_writer(input: &Input) -> bool {
    let user = geteuid();
    let is_local = fstatfs(&*input.file)
        .is_ok_and(|system| !SHARED_FILE_SYSTEMS.contains(&(system.f_type as u32)));
    let may_look = user.as_raw() == input.metadata.uid() || user.is_root();
    is_local && may_look && Path::new("/proc/self/fd").exists()
}

/// Not in a container, which hides the processes outside it.
pub(crate) fn sees_whole_host() -> bool {
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == HOST_NAMESPACE)
}
