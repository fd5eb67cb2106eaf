//! The `before` variant of `mmap-wal`, at scale 1000 with 54 clients.

use crate::command::{Build, Extra, Timed};
use crate::report;

const SHRINK: u64 = 1024;

const POSTGRES: &str = r#"
    [base]
    workload = { scale = 10, clients = 1, protocol = "prepared" }
    buffers.size = "512MiB"
    wal.fsync = false
    run = { duration = "4s", warmup = "1s", repeats = 1 }
"#;

/// Simulates this many transactions, with no early end.
fn simulate(transactions: u64, repeats: u32, jobs: u32) -> Timed {
    let bundled = Build::current().ask(&["show", "mmap-wal"]);
    let flags = format!(
        "--only variant=before --only workload.scale=1000 --only workload.clients=54 --jobs {jobs} \
         --set run.shrink={SHRINK} --set run.cycles=1000000 --set run.repeats={repeats} --set run.transactions={}",
        transactions * SHRINK
    );
    Build::current().run(&bundled, &Vec::from_iter(flags.split_whitespace()))
}

pub fn against_postgres() {
    let labels = [
        "simulated: thousand transactions a CPU second",
        "events a transaction",
        "PostgreSQL: thousand a CPU second of its backend",
        "ratio",
    ];
    report("TPC-B on one core", labels, || {
        let extra = Extra::between(&simulate(20_000, 1, 1), &simulate(140_000, 1, 1));
        let scratch = std::env::temp_dir();
        let real = Build::current()
            .run(POSTGRES, &["--on", "postgres", "--scratch", &scratch.to_string_lossy()]);
        let (ours, theirs) =
            (extra.transactions / extra.seconds, 1e6 / real.figure("metrics", "cpu_us_per_txn"));
        [ours / 1e3, extra.events / extra.transactions, theirs / 1e3, ours / theirs]
    });
}

pub fn ten_times_as_long() {
    let labels =
        ["wall time, against the short run", "peak memory, likewise", "the short run's MiB"];
    // The first ends before any checkpoint has written the tables. The second is the default budget.
    for count in [60_000, 150_000] {
        report(&format!("Ten times {count} transactions"), labels, || {
            let (short, long) = (simulate(count, 1, 1), simulate(10 * count, 1, 1));
            let memory = short.peak_bytes;
            [
                long.wall_seconds / short.wall_seconds,
                long.peak_bytes / memory,
                memory / f64::from(1 << 20),
            ]
        });
    }
}

pub fn two_jobs() {
    report("Four repeats", ["two jobs' speed, against one's"], || {
        [simulate(50_000, 4, 1).wall_seconds / simulate(50_000, 4, 2).wall_seconds]
    });
}
