//! What the clients do.

mod append;
mod arrivals;
mod connection;
mod faults;
mod pgbench;
mod script;

pub(crate) use append::{append, record_body};
pub(crate) use connection::Connections;
pub(crate) use faults::{count_faults, fault_metrics};
pub(crate) use pgbench::{drive, serve};
pub(crate) use script::{Executor, Statement};
