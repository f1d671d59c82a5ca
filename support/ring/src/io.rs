//! The two I/O backends, and the error for one that is not available.

use std::{fmt, io};

use rustix::io::Errno;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Io {
    IoUring,
    /// Sockets on epoll, and files on a few threads.
    Epoll,
}

impl fmt::Display for Io {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::IoUring => "io-uring",
            Self::Epoll => "epoll",
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{} is not available: {cause}; {}", self.name(), self.cure())]
pub struct Unavailable {
    pub(crate) io: Io,
    pub(crate) cause: io::Error,
}

impl Unavailable {
    fn name(&self) -> &'static str {
        match self.io {
            Io::IoUring => "io_uring",
            Io::Epoll => "epoll",
        }
    }

    fn cure(&self) -> &'static str {
        match (self.io, Errno::from_io_error(&self.cause)) {
            (_, Some(Errno::MFILE)) => "raise the open-file limit with `ulimit -n`",
            (Io::Epoll, _) => "raise the limits in `ulimit -a`",
            (_, Some(Errno::PERM | Errno::ACCESS | Errno::NOSYS)) => {
                "in Docker add `--security-opt seccomp=unconfined` or linerate's deploy/seccomp.json, \
                 and on a host set `sysctl kernel.io_uring_disabled=0`"
            }
            (_, Some(Errno::NOMEM)) => "raise the locked-memory limit with `ulimit -l`",
            _ => "use Linux 6.1 or later",
        }
    }
}
