//! The default shrink against whole runs, on random set-ups.

use std::process::Command;
use std::{env, fmt};

use super::{Row, number, setups};
use crate::Desk;

const METRICS: [&str; 3] = ["tps", "wal_bytes_per_txn", "fpi_per_txn"];
/// Variants whose whole runs are closer than this have no ranking: another seed may swap them.
const TIE: f64 = 0.02;
/// Without full-page writes, a run logs only the few images of its index splits.
const NEXT_TO_NONE: f64 = 0.001;

#[test]
fn a_few_set_ups_agree_with_their_whole_runs() {
    for comparison in (1..).filter_map(|seed| Comparison::of(seed, 50_000.0)).take(3) {
        assert!(comparison.worst_error() <= 0.05 && !comparison.is_reversed(), "{comparison}");
    }
}

/// `FLUSHLAB` may name a binary that is built already, and `FIRST_SEED` other set-ups.
#[test]
#[ignore = "takes some 20 CPU minutes: see docs/shrinking.md"]
fn forty_set_ups_agree_with_their_whole_runs() {
    let first = env::var("FIRST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let shrunk = (first..).filter_map(|seed| Comparison::of(seed, 250_000.0));
    let all = Vec::from_iter(shrunk.take(40).inspect(|comparison| println!("{comparison}")));
    let within = |bound: f64| all.iter().filter(|one| one.worst_error() <= bound).count();
    let reversed = all.iter().filter(|one| one.is_reversed()).count();
    println!("{} within 5%, {} within 10%, {reversed} reversed", within(0.05), within(0.1));
    assert!(within(0.05) >= 38 && within(0.1) == 40 && reversed == 0);
}

/// One set-up's two variants, run both ways.
struct Comparison {
    seed: u64,
    whole: Vec<Row>,
    shrunk: Vec<Row>,
}

impl Comparison {
    /// Runs set-up `seed` for about so many `transactions`, unless the default leaves it whole.
    fn of(seed: u64, transactions: f64) -> Option<Self> {
        let desk = Desk::new();
        desk.write("random.toml", &setups::experiment(seed));
        let flushlab = |flags: &str| {
            let binary = env::var("FLUSHLAB").unwrap_or(env!("CARGO_BIN_EXE_flushlab").to_owned());
            let mut command = Command::new(binary);
            command.current_dir(desk.path("")).args(["run", "random.toml"]).args(flags.split(' '));
            let output = command.output().unwrap();
            assert!(output.status.success(), "{seed}: {}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        let rows = |flags: &str| {
            flushlab(&format!("{flags} --out out"));
            desk.rows("out/results.csv")
        };
        let pilot = rows("--set run.shrink=1 --set run.transactions=3000");
        let fastest = pilot.iter().map(|row| number(row, "tps")).fold(0.0, f64::max);
        let length = format!("--set run.duration={:.0}ms", 1e3 * transactions / fastest);
        let plan = flushlab(&format!("{length} --dry-run --json"));
        let plan: serde_json::Value = serde_json::from_slice(&plan).unwrap();
        (plan["points"][0]["shrink"] != 1).then(|| Self {
            seed,
            whole: rows(&format!("{length} --set run.shrink=1")),
            shrunk: rows(&length),
        })
    }

    /// For each variant and metric. A figure that is next to none in both runs has no error.
    fn errors(&self) -> impl Iterator<Item = f64> {
        self.whole.iter().zip(&self.shrunk).flat_map(|(whole, shrunk)| {
            METRICS.map(|metric| match (number(whole, metric), number(shrunk, metric)) {
                (whole, shrunk) if whole.max(shrunk) < NEXT_TO_NONE => 0.0,
                (whole, shrunk) => shrunk / whole - 1.0,
            })
        })
    }

    fn worst_error(&self) -> f64 {
        self.errors().map(f64::abs).fold(0.0, f64::max)
    }

    /// What the change gains in the whole run, and in the shrunk one.
    fn gains(&self) -> [f64; 2] {
        [&self.whole, &self.shrunk]
            .map(|rows| number(&rows[1], "tps") / number(&rows[0], "tps") - 1.0)
    }

    fn is_reversed(&self) -> bool {
        let [whole, shrunk] = self.gains();
        whole * shrunk < 0.0 && whole.abs() > TIE
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set-up {:3}, shrink {:>3}: errors", self.seed, self.shrunk[0]["shrink"])?;
        self.errors().try_for_each(|error| write!(f, " {:+5.1}%", error * 100.0))?;
        let [whole, shrunk] = self.gains().map(|gain| gain * 100.0);
        write!(f, "; gain {whole:+.1}% whole, {shrunk:+.1}% shrunk")
    }
}
