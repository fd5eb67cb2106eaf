//! The process's own heap.

#![allow(unsafe_code, reason = "the allocator is asked through the C library")]

/// Gives the system back the memory that has been freed. glibc would keep gigabytes of it, which a
/// process that outlives its runs has no use for.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks each arena while it trims that one.
    unsafe {
        libc::malloc_trim(0);
    }
}
