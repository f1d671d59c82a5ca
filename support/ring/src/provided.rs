//! Receive buffers, of which one is picked when bytes arrive, so that an idle connection holds none.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::{io, slice};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;
use memmap2::{MmapMut, MmapRaw};
use rustix::io::Errno;

use crate::mapping::Mapping;

pub(crate) const GROUP: u16 = 0;
/// A power of two, as the kernel requires.
const BUFFERS: u16 = 128;
const BUFFER_BYTES: usize = 128 << 10;

pub(crate) struct Provided {
    memory: Mapping,
    free: Free,
    leased: Cell<u16>,
}

/// The buffers that are not leased.
enum Free {
    /// io_uring picks from this list.
    Registered { entries: MmapRaw, tail: Cell<u16> },
    /// The last to come back is the next to be used, while it is still in the CPU's cache.
    Stacked(RefCell<Vec<u16>>),
}

impl Provided {
    fn new(free: Free) -> io::Result<Rc<Self>> {
        let memory = Mapping::new(usize::from(BUFFERS) * BUFFER_BYTES)?;
        let provided = Self { memory, free, leased: Cell::new(0) };
        (0..BUFFERS).for_each(|id| provided.offer(id));
        Ok(Rc::new(provided))
    }

    /// # Safety
    ///
    /// The result must be kept until the ring has no receive in flight and will start none.
    pub(crate) unsafe fn register(submitter: &Submitter<'_>) -> io::Result<Rc<Self>> {
        let entries = MmapMut::map_anon(usize::from(BUFFERS) * size_of::<BufRingEntry>())?;
        let address = entries.as_ptr() as u64;
        let entries = entries.into();
        let provided = Self::new(Free::Registered { entries, tail: Cell::new(0) })?;
        // SAFETY: `entries` is page-aligned and holds `BUFFERS` entries; the caller keeps it.
        unsafe { submitter.register_buf_ring_with_flags(address, BUFFERS, GROUP, 0)? };
        Ok(provided)
    }

    /// Buffers for epoll, which picks them through [`Self::fill`].
    pub(crate) fn unregistered() -> io::Result<Rc<Self>> {
        Self::new(Free::Stacked(RefCell::default()))
    }

    /// Leases as much of a free buffer as `receive` says that it has filled.
    pub(crate) fn fill(
        self: &Rc<Self>,
        receive: impl FnOnce(&mut [u8]) -> Result<usize, Errno>,
    ) -> Result<Lease, Errno> {
        let Free::Stacked(free) = &self.free else { unreachable!("io_uring picks its own") };
        let id = free.borrow_mut().pop().ok_or(Errno::NOBUFS)?;
        // SAFETY: the buffer was free, so nothing else has it.
        let mut lease = unsafe { self.lease(id, 0) };
        // SAFETY: it lies in the mapping, which starts out zeroed, and the lease is still empty.
        let buffer = unsafe { slice::from_raw_parts_mut(self.buffer(id), BUFFER_BYTES) };
        lease.length = receive(buffer)?.min(BUFFER_BYTES);
        Ok(lease)
    }

    pub(crate) fn available(&self) -> usize {
        usize::from(BUFFERS - self.leased.get())
    }

    /// # Safety
    ///
    /// Buffer `id` must have just been taken from the free ones, and hold `length` bytes.
    pub(crate) unsafe fn lease(self: &Rc<Self>, id: u16, length: usize) -> Lease {
        self.leased.set(self.leased.get() + 1);
        Lease { provided: Rc::clone(self), id, length }
    }

    fn buffer(&self, id: u16) -> *mut u8 {
        self.memory.at(usize::from(id) * BUFFER_BYTES)
    }

    fn offer(&self, id: u16) {
        let (first, tail) = match &self.free {
            Free::Registered { entries, tail } => {
                (entries.as_mut_ptr().cast::<BufRingEntry>(), tail)
            }
            Free::Stacked(free) => return free.borrow_mut().push(id),
        };
        // SAFETY: the index is inside `entries`. There are as many entries as buffers and this
        // buffer is in none, so the kernel is done with the entry at the tail.
        let entry = unsafe { &mut *first.add(usize::from(tail.get() % BUFFERS)) };
        entry.set_addr(self.buffer(id) as u64);
        entry.set_len(BUFFER_BYTES as u32);
        entry.set_bid(id);
        tail.set(tail.get().wrapping_add(1));
        // SAFETY: `first` is the start of the registered ring, and the new entry is complete.
        unsafe { BufRingEntry::publish_tail(first, tail.get()) };
    }
}

/// Received bytes. Dropping it frees the buffer.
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
