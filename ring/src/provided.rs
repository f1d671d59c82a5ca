//! Receive buffers that the kernel picks from when bytes arrive, so that an idle connection
//! holds none.

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;
use std::{io, slice};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;
use memmap2::{MmapMut, MmapRaw};

use crate::mapping::Mapping;

pub(crate) const GROUP: u16 = 0;
/// A power of two, as the kernel requires.
const BUFFERS: u16 = 128;
const BUFFER_BYTES: usize = 128 << 10;

pub(crate) struct Provided {
    entries: MmapRaw,
    memory: Mapping,
    tail: Cell<u16>,
    leased: Cell<u16>,
}

impl Provided {
    /// # Safety
    ///
    /// The result must be kept until the ring has no receive in flight and will start none.
    pub(crate) unsafe fn register(submitter: &Submitter<'_>) -> io::Result<Rc<Self>> {
        let count = usize::from(BUFFERS);
        let provided = Rc::new(Self {
            entries: MmapMut::map_anon(count * size_of::<BufRingEntry>())?.into(),
            memory: Mapping::new(count * BUFFER_BYTES)?,
            tail: Cell::new(0),
            leased: Cell::new(0),
        });
        let address = provided.entries.as_ptr() as u64;
        // SAFETY: `entries` is page-aligned and holds `BUFFERS` entries; the caller keeps it.
        unsafe { submitter.register_buf_ring_with_flags(address, BUFFERS, GROUP, 0)? };
        (0..BUFFERS).for_each(|id| provided.offer(id));
        Ok(provided)
    }

    pub(crate) fn available(&self) -> usize {
        usize::from(BUFFERS - self.leased.get())
    }

    /// # Safety
    ///
    /// A completion must have reported `length` bytes in buffer `id`, and may be leased once.
    pub(crate) unsafe fn lease(self: &Rc<Self>, id: u16, length: usize) -> Lease {
        self.leased.set(self.leased.get() + 1);
        Lease { provided: Rc::clone(self), id, length }
    }

    fn buffer(&self, id: u16) -> *mut u8 {
        self.memory.at(usize::from(id) * BUFFER_BYTES)
    }

    fn offer(&self, id: u16) {
        let first = self.entries.as_mut_ptr().cast::<BufRingEntry>();
        let tail = self.tail.get();
        // SAFETY: the index is inside `entries`. There are as many entries as buffers and this
        // buffer is in none, so the kernel is done with the entry at the tail.
        let entry = unsafe { &mut *first.add(usize::from(tail % BUFFERS)) };
        entry.set_addr(self.buffer(id) as u64);
        entry.set_len(BUFFER_BYTES as u32);
        entry.set_bid(id);
        self.tail.set(tail.wrapping_add(1));
        // SAFETY: `first` is the start of the registered ring, and the new entry is complete.
        unsafe { BufRingEntry::publish_tail(first, self.tail.get()) };
    }
}

/// Received bytes. Dropping it gives the buffer back to the kernel.
pub struct Lease {
    provided: Rc<Provided>,
    id: u16,
    length: usize,
}

impl Deref for Lease {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the kernel filled `length` bytes and cannot pick the buffer until it is offered.
        unsafe { slice::from_raw_parts(self.provided.buffer(self.id), self.length) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.provided.leased.set(self.provided.leased.get() - 1);
        self.provided.offer(self.id);
    }
}
