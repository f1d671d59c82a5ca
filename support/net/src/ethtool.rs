//! Asks an interface's driver, as `ethtool` does. Unlike `/sys`, that always answers for the
//! caller's own network namespace.

use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, SocketType, socket};

const GET_SETTINGS: u32 = 0x01;
/// The size of `struct ethtool_cmd`, the largest answer that is asked for.
const ANSWER_WORDS: usize = 11;

/// Work that a card or the kernel does on many packets at once. Each has its command's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offload {
    ReceiveChecksum = 0x14,
    SendChecksum = 0x16,
    TcpSegmentation = 0x1e,
    GenericReceive = 0x2b,
}

/// `None` if the driver does not tell.
pub fn is_offloaded(interface: &str, offload: Offload) -> Option<bool> {
    Some(ask(interface, offload as u32)?[1] != 0)
}

/// The link's speed in Mbit/s. Most virtual cards have none.
pub fn link_megabits(interface: &str) -> Option<u32> {
    let answer = ask(interface, GET_SETTINGS)?;
    // The speed is split over two fields of 16 bits.
    let [low, high] = [answer[3], answer[7]].map(|word| {
        let [first, second, ..] = word.to_ne_bytes();
        u32::from(u16::from_ne_bytes([first, second]))
    });
    Some(high << 16 | low).filter(|speed| ![0, u32::from(u16::MAX), u32::MAX].contains(speed))
}

fn ask(interface: &str, command: u32) -> Option<[u32; ANSWER_WORDS]> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None).ok()?;
    let mut answer = [0; ANSWER_WORDS];
    answer[0] = command;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: answer.as_mut_ptr().cast() },
    };
    for (slot, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *slot = byte as libc::c_char;
    }
    // SAFETY: the name ends with a zero, and `answer` outlives the call and holds the whole answer
    // to each command of this file.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) };
    (status == 0).then_some(answer)
}
