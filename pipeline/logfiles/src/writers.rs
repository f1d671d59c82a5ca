//! Whether a file's writer may still be at work, as far as `/proc` shows.

use std::ffi::OsString;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use rustix::fs::fstatfs;
use rustix::process::geteuid;

use crate::input::{CLOCK_LAG_NS, Input, changed_ns, id_of, now_ns};

/// The inode that Linux gives the first namespace of process ids, which shows every process.
const HOST_NAMESPACE: u64 = 0xefff_fffc;
/// NFS, SMB in its three forms, Ceph, 9P, Lustre and FUSE, whose writers may be on other hosts.
const SHARED_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x00c3_6400, 0x0102_1997, 0x0bd0_0bd0, 0x6573_5546];
/// The file system of a container's own files.
const OVERLAY: u32 = 0x794c_7630;

/// The descriptors that were open for writing at the last look, by their files' last names. Only
/// those with an input's name are followed, since another's may lead to a mount that hangs.
#[derive(Default)]
pub(crate) struct Writers {
    descriptors: FxHashMap<OsString, Vec<PathBuf>>,
    looked_ns: i64,
}

impl Writers {
    /// Whether a process that this one can see has the file open for writing.
    pub(crate) fn has(&mut self, input: &Input) -> bool {
        let own = format!("/proc/self/fd/{}", input.file.handle.as_raw_fd());
        let Some(name) = last_name(Path::new(&own)) else { return false };
        let Ok(metadata) = input.file.handle.metadata() else { return false };
        let is_written = |writers: &Self| {
            let mut descriptors = writers.descriptors.get(&name).into_iter().flatten();
            descriptors.any(|path| path.metadata().is_ok_and(|its| id_of(&its) == id_of(&metadata)))
        };
        let is_stale = self.looked_ns < changed_ns(&metadata).saturating_add(CLOCK_LAG_NS);
        if is_stale && !is_written(self) {
            self.look();
        }
        is_written(self)
    }

    fn look(&mut self) {
        self.looked_ns = now_ns();
        self.descriptors.clear();
        let children = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten();
        for process in children(Path::new("/proc")) {
            if !process.file_name().as_encoded_bytes()[0].is_ascii_digit() {
                continue;
            }
            for descriptor in children(&process.path().join("fd")) {
                // The link's own mode tells how the file was opened.
                if descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
                    && let Some(name) = last_name(&descriptor.path())
                {
                    self.descriptors.entry(name).or_default().push(descriptor.path());
                }
            }
        }
    }
}

fn last_name(descriptor: &Path) -> Option<OsString> {
    Some(descriptor.read_link().ok()?.file_name()?.to_owned())
}

fn file_system(input: &Input) -> Option<u32> {
    fstatfs(&*input.file.handle).ok().map(|system| system.f_type as u32)
}

/// Whether the file is on this host's own disk.
pub(crate) fn is_local(input: &Input) -> bool {
    file_system(input).is_some_and(|kind| !SHARED_FILE_SYSTEMS.contains(&kind))
}

/// Whether this process can see all that are likely to write the file. A container hides the
/// processes outside it, which may write any file but those of its own image.
pub(crate) fn would_show_writer(input: &Input) -> bool {
    let user = geteuid();
    let may_look = user.as_raw() == input.metadata.uid() || user.is_root();
    let Ok(namespace) = fs::metadata("/proc/self/ns/pid") else { return false };
    let sees_all = namespace.ino() == HOST_NAMESPACE || file_system(input) == Some(OVERLAY);
    may_look && sees_all && is_local(input)
}
