//! How fast the simulator is: `cargo bench -p flushlab`.
//!
//! Each case runs the `flushlab` binary on one core at two lengths. The difference leaves out
//! start-up and figures. Cases take turns, and each length's fastest round counts.

#![allow(clippy::disallowed_methods, reason = "this measures the host's time")]

use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 3;
const CLIENTS: [u32; 4] = [16, 64, 256, 1024];

struct Case {
    name: String,
    experiment: String,
    /// Transactions at full scale, in the short run and in the long one.
    lengths: [u64; 2],
}

#[derive(Clone, Copy)]
struct Timing {
    seconds: f64,
    transactions: f64,
    events: f64,
}

fn main() {
    let cases: Vec<_> =
        [mapped_wal_baseline()].into_iter().chain(CLIENTS.map(on_16_sockets)).collect();
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut best = vec![[None::<Timing>; 2]; cases.len()];
    for _ in 0..ROUNDS {
        for (case, best) in cases.iter().zip(&mut best) {
            for (&length, best) in case.lengths.iter().zip(best) {
                let timing = time(case, length, folder.path());
                *best = Some(best.filter(|best| best.seconds < timing.seconds).unwrap_or(timing));
            }
        }
    }

    println!(
        "{:<38}{:>14}{:>14}{:>12}{:>10}",
        "measured on this host", "txns/wall s", "events/wall s", "events/txn", "ns/event"
    );
    let mut costs = Vec::new();
    for (case, timings) in cases.iter().zip(best) {
        let [short, long] = timings.map(|timing| timing.expect("there was a round"));
        let (seconds, events) = (long.seconds - short.seconds, long.events - short.events);
        let transactions = long.transactions - short.transactions;
        costs.push(seconds * 1e9 / events);
        println!(
            "{:<38}{:>14.0}{:>14.0}{:>12.0}{:>10.1}",
            case.name,
            transactions / seconds,
            events / seconds,
            events / transactions,
            seconds * 1e9 / events
        );
    }
    println!("\nAgainst {} clients:", CLIENTS[0]);
    for (clients, cost) in CLIENTS.iter().zip(&costs[1..]).skip(1) {
        let logarithm = f64::from(clients.ilog2()) / f64::from(CLIENTS[0].ilog2());
        println!(
            "{clients:>6} clients: an event costs {:.2} times as much; the logarithm is {logarithm:.2} times as large",
            cost / costs[1]
        );
    }
}

/// The `before` variant of `mmap-wal`, at scale 1000 with 54 clients.
fn mapped_wal_baseline() -> Case {
    let experiment = r#"
        machine = "skylake-2s"
        [base]
        workload = { scale = 1000, clients = 54, jobs = 18, protocol = "prepared" }
        buffers = { size = "32GiB", prewarm = true }
        checkpoint = { timeout = "12min", min_wal_size = "80GiB", max_wal_size = "80GiB" }
        run.server_sockets = [0]
        run.client_sockets = [1]
        run.shrink = 1024
    "#;
    let name = "TPC-B, 54 clients, skylake-2s".to_owned();
    Case { name, experiment: experiment.to_owned(), lengths: [20_000 * 1024, 140_000 * 1024] }
}

/// The table is small, since the time to load a large one varies by more than these runs take.
fn on_16_sockets(clients: u32) -> Case {
    let experiment = format!(
        r#"
        machine = "westmere-8s"
        [base]
        hardware.cpu.sockets = 16
        workload = {{ script = "simple-update", scale = 10, clients = {clients}, protocol = "prepared", logged = false }}
        buffers = {{ size = "256MiB", prewarm = true }}
        run.shrink = 1
        "#
    );
    Case {
        name: format!("pgbench -N, {clients} clients, 16 sockets"),
        experiment,
        lengths: [4096, 65_536],
    }
}

fn time(case: &Case, length: u64, folder: &Path) -> Timing {
    let (file, out) = (folder.join("case.toml"), folder.join("out"));
    let text = format!("{}\nrun.repeats = 1\nrun.transactions = {length}\n", case.experiment);
    std::fs::write(&file, text).expect("the folder is writable");
    let mut command = Command::new(env!("CARGO_BIN_EXE_flushlab"));
    command.arg("run").arg(&file).args(["--jobs", "1", "--json", "--out"]).arg(&out);
    let start = Instant::now();
    let output = command.output().expect("flushlab starts");
    let seconds = start.elapsed().as_secs_f64();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let results: serde_json::Value =
        serde_json::from_slice(&output.stdout).expect("it prints JSON");
    let counter =
        |name| results["points"][0]["runs"][0]["counters"][name].as_f64().expect("a counter");
    Timing { seconds, transactions: counter("transactions"), events: counter("simulator_events") }
}
