/// Prefetches the cache line at `address`. The address need not be valid. On CPUs for which Rust
/// has no stable prefetch, it does nothing.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let address = address.addr() as *const i8;
        // SAFETY: every x86-64 CPU has SSE, and a prefetch neither reads nor faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Prefetches all of `value`. Misses that are asked for together take about as long as one.
#[inline(always)]
pub fn prefetch_all<T: ?Sized>(value: &T) {
    const LINE_BYTES: usize = 64;
    let start = std::ptr::from_ref(value).cast::<u8>();
    let skew = start.addr() % LINE_BYTES;
    for position in (0..skew + size_of_val(value)).step_by(LINE_BYTES) {
        prefetch(start.wrapping_sub(skew).wrapping_add(position));
    }
}
