//! io_uring, which only Linux has.

#[cfg(target_os = "linux")]
mod chained;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod helpers;
#[cfg(not(target_os = "linux"))]
mod other;
#[cfg(target_os = "linux")]
mod queue;
#[cfg(target_os = "linux")]
mod setup;

#[cfg(target_os = "linux")]
pub use chained::NativeRing;
pub(crate) use helpers::cpu as helpers_cpu;
#[cfg(not(target_os = "linux"))]
pub use other::NativeRing;
#[cfg(not(target_os = "linux"))]
pub(crate) use other::open_queue;
#[cfg(target_os = "linux")]
pub(crate) use queue::open_queue;
