//! io_uring, which only Linux has.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod helpers;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

pub(crate) use helpers::cpu as helpers_cpu;
pub use system::NativeRing;
