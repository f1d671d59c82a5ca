use std::io;

use memmap2::{Advice, MmapMut, MmapRaw};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed anonymous memory that starts on a huge-page boundary. It costs nothing until touched.
pub(crate) struct Mapping {
    memory: MmapRaw,
    skip: usize,
}

impl Mapping {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let memory = MmapRaw::from(MmapMut::map_anon(bytes + HUGE_PAGE_BYTES)?);
        let skip = memory.as_ptr().align_offset(HUGE_PAGE_BYTES);
        // Direct I/O pins a huge page in one step and not 512. Without them it is only slower.
        let _ = memory.advise_range(Advice::HugePage, skip, bytes);
        Ok(Self { memory, skip })
    }

    /// Touches all of it now. Where the kernel declines, that happens at first use.
    pub(crate) fn prefault(&self) {
        let _ = self.memory.advise_range(
            Advice::PopulateWrite,
            self.skip,
            self.memory.len() - HUGE_PAGE_BYTES,
        );
    }

    /// A pointer that is valid up to the size given to `new`, while `self` lives.
    pub(crate) fn at(&self, position: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.skip + position)
    }
}
