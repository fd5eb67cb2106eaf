//! The commit log: two bits of status for every transaction, kept as PostgreSQL keeps them.
//!
//! The statuses, and each sub-transaction's parent, live on pages behind a small cache (an SLRU).
//! How committers share that cache's lock is a strategy, chosen by name. Assigning transaction ids,
//! logging and replay are left to the crate's user. It runs on any
//! [`Platform`](flushlab_platform::Platform).
//!
//! ```
//! use flushlab_clog::{Clog, Options, Status, Strategies, Xid};
//! use flushlab_settings::Settings;
//! use flushlab_sim::{Machine, Sim, Simulation};
//!
//! let outcome = Simulation::new(Machine::default()).run(|volumes| {
//!     let options = Options::new(Settings::default());
//!     let clog = Clog::<Sim>::open(&Strategies::built_in(), volumes.data, options)?;
//!     let mut session = clog.session(0);
//!     let flush = &mut |_lsn| Ok(()); // There is no write-ahead log here.
//!     session.extend(Xid::FIRST, flush)?;
//!     session.finish(Xid::FIRST, &[], Status::Committed, None, flush)?;
//!     session.status(Xid::FIRST, flush)
//! });
//! assert_eq!(outcome.result.unwrap().unwrap(), Status::Committed);
//! ```
//!
//! To follow one commit through the source, read `session`, `locking/exclusive`, `locking/pages`,
//! `slru/control` and `statuses`, in that order. [`locking`] says how to add a strategy.

#![forbid(unsafe_code)]

mod clog;
mod config;
mod costs;
mod counters;
mod damage;
pub mod events;
pub mod locking;
mod options;
mod parents;
mod session;
mod slru;
mod statuses;
mod strategies;
mod xid;

pub use clog::Clog;
pub use config::Config;
pub use counters::Counters;
pub use damage::Damage;
pub use options::Options;
pub use session::Session;
pub use slru::FORMAT_VERSION;
pub use strategies::Strategies;
pub use xid::{Status, Xid};

/// Makes the write-ahead log durable up to an LSN.
///
/// Any call that may evict a page takes one, because an asynchronous commit must not reach the
/// commit log's files before its record is durable. It runs with no control lock held.
pub type FlushLog<'a> = &'a mut dyn FnMut(u64) -> std::io::Result<()>;

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/clog.md")]
struct Manual;
