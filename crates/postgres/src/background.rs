//! The sessions that repeat `workload.background` beside the clients, each under a pgbench of its own.

use super::benchmark::Benchmark;
use super::cluster::Cluster;
use super::process::Process;

/// pgbench needs a length. This one is about three years.
const SECONDS: u64 = 100_000_000;

pub(super) struct Background<'a> {
    cluster: &'a Cluster<'a>,
    /// Each with the name of its script.
    sessions: Vec<(&'a str, Process)>,
}

impl<'a> Background<'a> {
    /// The sessions take `seed` and those that follow it.
    pub(super) fn start(
        cluster: &'a Cluster<'a>,
        benchmark: &'a Benchmark,
        seed: u64,
    ) -> Result<Self, String> {
        let mut sessions = Vec::new();
        for (number, file) in benchmark.scripts.background.iter().enumerate() {
            let mut pgbench = cluster.pgbench();
            pgbench.args(["--no-vacuum", &format!("--time={SECONDS}")]);
            pgbench.arg(format!("--protocol={}", benchmark.protocol));
            pgbench.arg(format!("--random-seed={}", seed + number as u64));
            pgbench.args(benchmark.scripts.background_arguments(&cluster.home, number));
            sessions.push((&file.name[..], cluster.start_client(&step(number), pgbench)?));
        }
        Ok(Self { cluster, sessions })
    }

    pub(super) fn count(&self) -> usize {
        self.sessions.len()
    }

    /// Fails if a session has ended, which only an error makes it do.
    pub(super) fn check(&mut self) -> Result<(), String> {
        for (number, (name, process)) in self.sessions.iter_mut().enumerate() {
            if process.status()?.is_some() {
                let complaints = self.cluster.complaints(&step(number));
                return Err(format!("the background script {name} failed: {complaints}"));
            }
        }
        Ok(())
    }
}

fn step(number: usize) -> String {
    format!("background-{number}")
}
