//! A write-ahead log with group commit and pluggable I/O paths, built as PostgreSQL's is.
//!
//! Threads reserve space one at a time, copy their records in parallel, and share flushes. The
//! crate stores and finds records; what is in them, when to checkpoint and how to replay are left
//! to its user. It runs on any [`Platform`](flushlab_platform::Platform).
//!
//! ```
//! use flushlab_native::{Native, NativeDirectory};
//! use flushlab_settings::Settings;
//! use flushlab_wal::{Options, Strategies, Wal};
//!
//! # if !cfg!(target_os = "linux") { return Ok(()); }
//! # let folder = tempfile::tempdir()?;
//! let (strategies, mut settings) = (Strategies::<Native>::built_in(), Settings::default());
//! // The defaults are PostgreSQL's. These commit faster on Linux, but spin while they wait.
//! for (key, value) in [
//!     ("wal.io", "open-datasync"),
//!     ("wal.commit_protocol", "pipelined"),
//!     ("wal.pipelined.spin_below", "250us"),
//!     ("wal.pipelined.backoff", "100us"),
//!     ("wal.atomic_insert_progress", "on"),
//!     ("wal.buffers", "1MiB"),
//! ] {
//!     settings.set(&strategies.keys(), key, value)?;
//! }
//! // It continues any log that is there, after its last intact record.
//! let wal = Wal::open(&strategies, NativeDirectory::open(&folder)?, Options::new(settings))?;
//!
//! // Each thread makes a session of its own.
//! let mut session = wal.session()?;
//! let span = session.insert(1, 42, &[b"hello, ", b"log"])?;
//! session.commit(span.end)?;
//!
//! let mut reader = wal.reader(None)?;
//! assert_eq!(reader.next_record()?.map(|record| record.body), Some(&b"hello, log"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To give old records up, call [`Session::begin_checkpoint`], save your own state, and call
//! [`Session::end_checkpoint`].
//!
//! A log that a power cut tore opens by itself. One that is damaged where it was durable fails to
//! open with a [`Damage`], and stays as it is until [`Wal::salvage`] is called.
//!
//! To follow one commit through the source, read `session`, `insert`, `reservation/spinlock`, `ring`,
//! `protocol/group` and `flush`, in that order. [`path`], [`protocol`] and [`reservation`] say how to
//! add a strategy.

#![forbid(unsafe_code)]

mod config;
mod counters;
mod cursor;
mod damage;
pub mod events;
mod flights;
mod flush;
mod format;
mod insert;
mod log;
mod lsn;
mod mark;
mod options;
mod pages;
pub mod path;
#[cfg(feature = "planted-bugs")]
pub mod planted;
#[cfg(not(feature = "planted-bugs"))]
mod planted;
pub mod protocol;
mod reader;
mod remains;
pub mod reservation;
mod retention;
mod ring;
mod session;
mod set_aside;
mod strategies;
mod survey;
mod wal;
mod writer;

pub use config::Config;
pub use counters::Counters;
pub use damage::{Cause, Damage};
pub use format::{FORMAT_VERSION, LONGEST_BODY, PAGE_SIZE};
pub use lsn::{Lsn, Span};
pub use options::{Options, Setup};
pub use reader::{Reader, Record};
pub use session::Session;
pub use set_aside::SetAside;
pub use strategies::Strategies;
pub use wal::Wal;

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/wal.md")]
struct Manual;
