//! The real disk: requests become ring operations on files in the log folder.

use std::collections::VecDeque;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use linerate_ring::{Fd, Op, Returned, Ring};
use rustix::fs::{Mode, OFlags};

use crate::disk::{Action, Disk, Reply, Request};
use crate::file_name::FileName;

/// One thread's view of the log folder.
pub struct Files {
    path: PathBuf,
    folder: Fd,
    flags: OFlags,
    /// The most recently used come first.
    open: VecDeque<(FileName, Fd)>,
}

impl Files {
    /// The most files that it keeps open, however many segments there are.
    pub const OPEN_MAX: usize = 64;

    pub(crate) fn new(path: &Path, direct_io: bool) -> io::Result<Self> {
        let mut flags = OFlags::RDWR | OFlags::CLOEXEC;
        flags.set(OFlags::DIRECT, direct_io);
        let folder = Rc::new(File::open(path)?.into());
        Ok(Self { path: path.to_owned(), folder, flags, open: VecDeque::new() })
    }

    pub fn operation(&mut self, Request { file: name, action }: Request) -> io::Result<Op> {
        Ok(match action {
            Action::Allocate { length } => {
                let file = self.descriptor(name, OFlags::CREATE)?;
                rustix::fs::ftruncate(&file, length)?;
                Op::Allocate { file, length }
            }
            Action::Write { position, data } => {
                Op::Write { file: self.descriptor(name, OFlags::empty())?, position, data }
            }
            Action::Read { position, length, page } => {
                Op::Read { file: self.descriptor(name, OFlags::empty())?, position, length, page }
            }
            Action::Sync => Op::Sync { file: self.descriptor(name, OFlags::empty())? },
            Action::Remove => {
                self.open.retain(|(open, _)| *open != name);
                Op::Remove {
                    directory: Rc::clone(&self.folder),
                    name: CString::new(name.in_folder())?,
                }
            }
        })
    }

    /// Translates the completion of an operation from [`Self::operation`].
    pub fn reply(result: io::Result<usize>, returned: Returned) -> io::Result<Reply> {
        Ok(match (result?, returned) {
            (_, Returned::Page(page)) => Reply::Read(page),
            (0, _) => Reply::Done,
            (written, _) => Reply::Written(written),
        })
    }

    fn descriptor(&mut self, name: FileName, extra: OFlags) -> io::Result<Fd> {
        if name == FileName::Folder {
            return Ok(Rc::clone(&self.folder));
        }
        let index = self.open.iter().position(|(open, _)| *open == name);
        let file = match index.and_then(|index| self.open.remove(index)) {
            Some((_, file)) => file,
            None => {
                self.open.truncate(Self::OPEN_MAX - 1);
                let mode = Mode::from_raw_mode(0o666);
                Rc::new(rustix::fs::openat(
                    &self.folder,
                    name.in_folder(),
                    self.flags | extra,
                    mode,
                )?)
            }
        };
        self.open.push_front((name, Rc::clone(&file)));
        Ok(file)
    }
}

/// [`Files`] on a ring of their own, for recovery.
pub struct BlockingDisk {
    pub files: Files,
    pub ring: Ring<()>,
}

impl Disk for BlockingDisk {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(&self.files.path)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(FileName::parse) {
                files.push((name, entry.metadata()?.len()));
            }
        }
        Ok(files)
    }

    fn execute(&mut self, request: Request) -> io::Result<Reply> {
        self.ring.submit((), self.files.operation(request)?);
        loop {
            self.ring.enter(Duration::from_secs(1));
            if let Some(completion) = self.ring.reap() {
                return Files::reply(completion.result, completion.returned);
            }
        }
    }
}
