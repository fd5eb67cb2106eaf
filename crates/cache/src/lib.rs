//! Catalog caches: what a backend remembers about tables, and who else may see it.
//!
//! A [`Catalog`] defines tables, and a [`Cache`] keeps its entries close at hand. Whether each
//! backend has entries of its own, as in PostgreSQL, or all share them is a [design], chosen by
//! name. Which look-ups a statement makes is left to the crate's user. It runs on any
//! [platform](flushlab_platform::Threads).
//!
//! Every design makes one promise: if [`Cache::alter`] has returned before a session calls
//! [`Session::accept_invalidations`], no later look-up of that session finds the old entries.
//!
//! ```
//! use flushlab_cache::{Cache, Catalog, Designs, Key, Kind, Options, Shape};
//! use flushlab_settings::Settings;
//! use flushlab_sim::{Machine, Sim, Simulation};
//!
//! let outcome = Simulation::new(Machine::default()).run(|_| {
//!     let mut catalog = Catalog::default();
//!     let table = catalog.create_table(Shape::new(2, 1));
//!     let options = Options::new(Settings::default());
//!     let cache = Cache::<Sim>::open(&Designs::built_in(), catalog, options).unwrap();
//!
//!     let (mut session, key) = (cache.connect(0), Key::new(table, Kind::Class));
//!     let before = session.search(key).version();
//!     cache.alter(table, &|_laggard| ());
//!     session.accept_invalidations();
//!     (before, session.search(key).version())
//! });
//! assert_eq!(outcome.result.unwrap(), (0, 1));
//! ```
//!
//! To follow one look-up through the source, read `session`, then `design/local` for PostgreSQL's
//! way, or `design/shared` for the others.

#![forbid(unsafe_code)]

mod cache;
mod catalog;
mod config;
mod counters;
pub mod design;
mod designs;
pub mod events;
mod session;

pub use cache::{Cache, Options};
pub use catalog::{Catalog, Entry, Key, Kind, Shape, TableId};
pub use config::Config;
pub use counters::{Counters, Memory};
pub use designs::Designs;
pub use session::Session;

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/cache.md")]
struct Manual;
