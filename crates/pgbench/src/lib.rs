//! The engine under pgbench: its scripts, its clients, and the shrinking of long runs.
//!
//! Each script is a [`Workload`], and so is `wal-append`. Built-in scripts and users' own are
//! compiled to the same operations, and parsing and planning are a stated amount of computing. Clients are threads too, and every statement costs both sides a sleep and a
//! wake-up. A [`Plan`] checks the settings and shrinks the run. A [`Server`] is the same database
//! without the measuring, for those who crash and recover it.

#![forbid(unsafe_code)]

mod append;
mod benchmark;
mod client_host;
mod config;
mod connection;
mod costs;
mod execute;
mod measure;
mod plan;
mod run;
mod server;
mod sessions;

use std::io;
use std::sync::Arc;

use flushlab_engine::Strategies;
use flushlab_engine::conditions::may_cut_short;
use flushlab_measure::{Measurement, Prepared, Refusal};
use flushlab_platform::Platform;
use flushlab_settings::{Key, Section, Settings};
use flushlab_workload::{Context, Hardware, Storage, Workload, Workloads};
pub use plan::Plan;
pub use server::{Balance, Client, Contents, Course, Receipt, Server, Transfer};

use crate::config::{Pgbench, Script, ServerRun, Shrinking};

/// The workloads that run a server, with `tpcb-like` as the default.
pub fn workloads<P: Platform>() -> Workloads<P> {
    use Script::*;
    let mut workloads = Workloads::default();
    for script in
        [TpcbLike, SimpleUpdate, SelectOnly, Savepoints, TouchRelations, WalAppend, Custom]
    {
        let keys = if script == WalAppend { append::Append::keys() } else { Vec::new() };
        let workload = ServerWorkload { name: script.to_string(), keys };
        workloads.register(Arc::new(workload), &[]).expect("the names differ");
    }
    workloads
}

/// The keys of these workloads, and of the server with these strategies.
pub fn keys<P: Platform>(workloads: &Workloads<P>, strategies: &Strategies<P>) -> Vec<Key> {
    let with_shrink = |key: Key| match key.name() {
        "run.budget" | "run.real_time" => key.only_when(may_cut_short()),
        _ => key,
    };
    let of_workloads = workloads.keys().into_iter().map(with_shrink).collect();
    let own = [Pgbench::keys(), Shrinking::keys(), ServerRun::keys(), costs::keys()].concat();
    [of_workloads, own, strategies.keys()].concat()
}

struct ServerWorkload {
    name: String,
    keys: Vec<Key>,
}

impl Workload for ServerWorkload {
    fn name(&self) -> &str {
        &self.name
    }

    fn keys(&self) -> Vec<Key> {
        self.keys.clone()
    }

    fn metrics(&self) -> Vec<String> {
        measure::metrics()
    }

    fn storage(&self) -> Storage {
        Storage::Wal
    }

    fn prepare(&self, settings: &Settings, hardware: &Hardware) -> Result<Prepared, Refusal> {
        let plan = Plan::new(settings, hardware.clone())?;
        plan.try_loading()?;
        Ok(plan.prepared())
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        run::run(context)
    }
}
