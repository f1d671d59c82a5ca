use std::collections::VecDeque;
use std::ops::Range;

use crate::page::Slice;

/// The kernel's limit on the pieces of one send.
const VECTORS_MAX: usize = libc::UIO_MAXIOV as usize;

/// Bytes on their way to a socket: some its own, some borrowed from pages without a copy.
#[derive(Default)]
pub struct Outgoing {
    bytes: Vec<u8>,
    parts: VecDeque<Part>,
}

enum Part {
    Own(Range<usize>),
    Shared(Slice),
}

/// The argument of a `sendmsg`. It points into the `Outgoing` that it was made from.
pub(crate) struct Message {
    header: libc::msghdr,
    vectors: Vec<libc::iovec>,
}

impl Message {
    pub(crate) fn header(&self) -> *const libc::msghdr {
        &raw const self.header
    }
}

impl Outgoing {
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        match self.parts.back_mut() {
            Some(Part::Own(range)) => range.end = self.bytes.len(),
            _ if bytes.is_empty() => {}
            _ => self.parts.push_back(Part::Own(start..self.bytes.len())),
        }
    }

    pub fn push_slice(&mut self, slice: Slice) {
        if !slice.is_empty() {
            self.parts.push_back(Part::Shared(slice));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// What it has allocated, apart from the pages that it shares.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.parts.capacity() * size_of::<Part>()
    }

    fn part(&self, index: usize) -> Option<&[u8]> {
        self.parts.get(index).map(|part| match part {
            Part::Own(range) => &self.bytes[range.clone()],
            Part::Shared(slice) => &**slice,
        })
    }

    /// All that is left, if it is one piece. That spares the kernel a message header.
    pub(crate) fn as_one_piece(&self) -> Option<&[u8]> {
        self.part(0).filter(|_| self.parts.len() == 1)
    }

    pub(crate) fn message(&self) -> Box<Message> {
        let vectors = (0..VECTORS_MAX).map_while(|index| self.part(index)).map(|part| {
            libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() }
        });
        // SAFETY: a `msghdr` is plain integers and pointers, and all zeros is an empty one.
        let header = unsafe { std::mem::zeroed() };
        let mut message = Box::new(Message { header, vectors: vectors.collect() });
        message.header.msg_iov = message.vectors.as_mut_ptr();
        message.header.msg_iovlen = message.vectors.len() as _;
        message
    }

    /// Forgets bytes that have been sent.
    pub(crate) fn advance(&mut self, mut sent: usize) {
        while let Some(length) = self.part(0).map(<[u8]>::len) {
            if sent < length {
                match &mut self.parts[0] {
                    Part::Own(range) => range.start += sent,
                    Part::Shared(slice) => slice.advance(sent),
                }
                return;
            }
            sent -= length;
            self.parts.pop_front();
        }
        self.bytes.clear();
    }
}
