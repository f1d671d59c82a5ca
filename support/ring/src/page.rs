//! Aligned buffers for direct I/O. A page only grows, so the bytes that it already holds can be
//! written to disk and sent to sockets while more are appended.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;
use std::{fmt, io, slice};

use crate::mapping::Mapping;

pub const PAGE_BYTES: usize = 1 << 20;

/// A fixed number of pages. Each goes back when it and all its slices are dropped.
pub struct PagePool(Rc<Pool>);

struct Pool {
    memory: Mapping,
    free: RefCell<Vec<usize>>,
}

impl PagePool {
    pub fn new(pages: usize) -> io::Result<Self> {
        let memory = Mapping::new(pages * PAGE_BYTES)?;
        Ok(Self(Rc::new(Pool { memory, free: RefCell::new((0..pages).rev().collect()) })))
    }

    pub fn take(&self) -> Option<Page> {
        let index = self.0.free.borrow_mut().pop()?;
        Some(Page { claim: Rc::new(Claim { pool: Rc::clone(&self.0), index }), length: 0 })
    }

    /// A first touch of a huge page takes up to milliseconds. This spends them all at once.
    pub fn prefault(&self) {
        self.0.memory.prefault();
    }

    pub fn available(&self) -> usize {
        self.0.free.borrow().len()
    }
}

/// The sole right to one page's memory.
struct Claim {
    pool: Rc<Pool>,
    index: usize,
}

impl Claim {
    fn at(&self, position: usize) -> *mut u8 {
        self.pool.memory.at(self.index * PAGE_BYTES + position)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.pool.free.borrow_mut().push(self.index);
    }
}

/// Dereferences to the bytes appended so far.
pub struct Page {
    claim: Rc<Claim>,
    length: usize,
}

impl Page {
    /// Copies as much of `bytes` as fits, and returns how much that was.
    pub fn append(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(PAGE_BYTES - self.length);
        // SAFETY: the target lies inside this page and beyond `length`. Slices end at or before
        // `length`, so nothing refers to the target and `bytes` cannot overlap it.
        unsafe { slice::from_raw_parts_mut(self.unfilled(), count) }
            .copy_from_slice(&bytes[..count]);
        self.length += count;
        count
    }

    pub fn slice(&self, range: Range<usize>) -> Slice {
        assert!(range.start <= range.end && range.end <= self.length, "a slice is of filled bytes");
        Slice { claim: Rc::clone(&self.claim), range }
    }

    /// Whether a slice keeps this page's memory in use.
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.claim) > 1
    }

    pub(crate) fn unfilled(&mut self) -> *mut u8 {
        self.claim.at(self.length)
    }

    /// Takes in what the kernel wrote at `unfilled`.
    pub(crate) fn extend(&mut self, count: usize) {
        assert!(count <= PAGE_BYTES - self.length);
        self.length += count;
    }
}

impl Deref for Page {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the claim keeps the memory mapped, and bytes below `length` never change.
        unsafe { slice::from_raw_parts(self.claim.at(0), self.length) }
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Page({} bytes)", self.length)
    }
}

/// A shared, unchanging part of a page.
#[derive(Clone)]
pub struct Slice {
    claim: Rc<Claim>,
    range: Range<usize>,
}

impl Slice {
    /// Drops the first `count` bytes.
    pub fn advance(&mut self, count: usize) {
        assert!(count <= self.range.len());
        self.range.start += count;
    }
}

impl Deref for Slice {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the claim keeps the memory mapped and out of the pool, and `range` lies within
        // the page's filled bytes, which never change.
        unsafe { slice::from_raw_parts(self.claim.at(self.range.start), self.range.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_keeps_its_page_out_of_the_pool() {
        let pool = PagePool::new(1).unwrap();
        let mut page = pool.take().unwrap();
        page.append(b"first");
        let slice = page.slice(1..4);
        page.append(b"second");
        drop(page);
        assert!(pool.take().is_none());
        assert_eq!(&*slice, b"irs");
        drop(slice);
        assert!(pool.take().unwrap().is_empty());
    }

    #[test]
    fn a_page_is_aligned_and_takes_only_what_fits() {
        let mut page = PagePool::new(2).unwrap().take().unwrap();
        assert_eq!(page.as_ptr().addr() % PAGE_BYTES, 0);
        assert_eq!(page.append(&vec![7; PAGE_BYTES - 2]), PAGE_BYTES - 2);
        assert_eq!(page.append(b"abcd"), 2);
        assert_eq!(&page[PAGE_BYTES - 3..], b"\x07ab");
    }
}
