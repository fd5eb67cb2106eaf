//! What the simulated machine does, a module for each behaviour. They share one binary, which links
//! once. Expected times are worked out from the constants in [`bench`].

mod bench;
mod bypass;
mod cache_lines;
mod computing;
mod determinism;
mod devices;
mod eviction;
mod failures;
mod faults;
mod filesystems;
mod flusher;
mod journal;
mod memory;
mod page_cache;
mod page_tables;
mod placement;
mod power_cuts;
mod probes;
mod queues;
mod smt;
mod space;
mod stalls;
mod tearing;
mod time_slices;
mod unwinding;
mod wakeups;
