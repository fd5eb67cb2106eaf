//! Crashing the engine at random, and checking from outside what recovery brings back.
//!
//! A seed picks a configuration, and takes one database through a *life* of several crashes. Each
//! *boot* recovers it, reads out every row, and runs TPC-B until the next crash, with rollbacks, a queue
//! of receipts and vacuum beside it. The checker sees only
//! what the clients were told and what the rows hold: it knows no page, no record and no xid.
//!
//! In the simulator a crash is a power cut. On real hardware it is `SIGKILL` for a child process.
//! Once in a simulated life, a copy of the disks also has its log damaged in the middle.

#![forbid(unsafe_code)]

mod boot;
mod campaign;
mod checker;
mod config;
mod damage;
mod experiment;
mod life;
mod native;
mod pick;
mod simulated;
mod summary;

pub use campaign::{CRASHES_PER_SEED, CrashTest, Refused, campaign};
pub use config::keys;
pub use experiment::{METRICS, check_point, cut_power, time_in_cuts};
pub use native::{Host, serve_child};
pub use summary::{Failure, FlippedBits, Summary};

type Random = rand::rngs::Xoshiro256PlusPlus;
