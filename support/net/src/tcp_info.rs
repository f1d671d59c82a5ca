use std::os::fd::RawFd;

pub use libc::tcp_info as TcpInfo;

/// `None` if a sandbox refuses it. The fields that an older kernel lacks are 0.
pub fn tcp_info(socket: RawFd) -> Option<TcpInfo> {
    // SAFETY: it holds only integers, for which zero is valid.
    let mut info: TcpInfo = unsafe { std::mem::zeroed() };
    let mut length = size_of::<TcpInfo>() as libc::socklen_t;
    let buffer = (&raw mut info).cast();
    // SAFETY: the kernel writes at most `length` bytes to `info`, which has that size.
    let status =
        unsafe { libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, buffer, &mut length) };
    (status == 0).then_some(info)
}
