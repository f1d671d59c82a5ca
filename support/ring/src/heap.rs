//! Tunes the C library's allocator.

/// Has each thread's heap keep up to `bytes` that were freed, in blocks of up to half that size.
/// Otherwise large buffers go back to the kernel, and faulting them in again costs as much as the
/// copy that fills them.
pub fn keep_freed_memory(bytes: usize) {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_TRIM_THRESHOLD, bytes), (libc::M_MMAP_THRESHOLD, bytes / 2)] {
        // SAFETY: it takes no pointer, locks the allocator, and ignores a value that is out of range.
        unsafe { libc::mallopt(setting, bytes.try_into().unwrap_or(i32::MAX)) };
    }
    #[cfg(not(target_env = "gnu"))]
    let _ = bytes;
}
