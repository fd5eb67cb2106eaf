//! What a crash test prints, for people and for programs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use flushlab_crash::{CRASHES_PER_SEED, Summary};
use flushlab_measure::quote;
use flushlab_settings::Nanos;
use serde_json::json;

use super::{Arguments, On};

pub(super) struct Report<'a> {
    pub summary: Summary,
    pub unsupported: BTreeMap<String, String>,
    pub seconds: f64,
    pub arguments: &'a Arguments,
}

impl Report<'_> {
    fn rate(&self) -> f64 {
        self.summary.crashes as f64 / self.seconds
    }

    /// A native test has pinned each path in turn, so its replay does too.
    fn replay(&self, failure: &flushlab_crash::Failure) -> String {
        let Arguments { on, set, scratch, .. } = self.arguments;
        let program = std::env::args_os()
            .next()
            .map_or("flushlab".into(), |name| name.to_string_lossy().into_owned());
        let (seed, runs) = (failure.seed, failure.crashes);
        let mut command = format!("{} crash-test --seed {seed} --runs {runs}", quote(&program));
        let is_path = |flag: &str| {
            flag.split('=').next().is_some_and(|key| key.trim().eq_ignore_ascii_case("wal.io"))
        };
        for flag in set.iter().filter(|flag| *on == On::Sim || !is_path(flag)) {
            command += &format!(" --set {}", quote(flag));
        }
        if *on == On::Native {
            command += &format!(
                " --on native --set {}",
                quote(&format!("wal.io={}", failure.settings["wal.io"]))
            );
        }
        scratch
            .iter()
            .for_each(|path| command += &format!(" --scratch {}", quote(&path.to_string_lossy())));
        command
    }

    pub(super) fn json(&self) -> serde_json::Value {
        let mut json = json!(self.summary);
        for (index, failure) in self.summary.failures.iter().enumerate() {
            json["failures"][index]["replay"] = self.replay(failure).into();
        }
        json["format"] = 1.into();
        json["source"] = if self.arguments.on == On::Sim { "sim" } else { "native" }.into();
        json["first_seed"] = self.arguments.common.seed.unwrap_or(1).into();
        json["crashes_per_seed"] = CRASHES_PER_SEED.into();
        json["unsupported"] = json!(self.unsupported);
        json["wall_seconds"] = self.seconds.into();
        json["crashes_per_second"] = self.rate().into();
        json
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = &self.summary;
        let kind = if self.arguments.on == On::Sim { "simulated power cuts" } else { "real kills" };
        let (crashes, seconds, rate) = (summary.crashes, self.seconds, self.rate());
        writeln!(f, "{crashes} crashes ({kind}) in {seconds:.1} s, {rate:.0} a second\n")?;
        let totals = [
            ("seeds", summary.seeds),
            ("recoveries checked", summary.recoveries_checked),
            ("commits acknowledged", summary.commits_acknowledged),
            ("commits lost", summary.commits_lost),
            ("databases corrupted", summary.databases_corrupted),
        ];
        totals.iter().try_for_each(|(what, count)| writeln!(f, "  {what:<28}{count:>10}"))?;
        if summary.commits_lost > 0 {
            let (count, age) =
                (summary.recoveries_with_loss, Nanos(summary.oldest_lost_ns).as_seconds() * 1e3);
            writeln!(
                f,
                "  Commits were missing after {count} of the recoveries, the oldest from {age:.3} ms before its crash."
            )?;
        }
        writeln!(f, "\nCoverage")?;
        summary
            .coverage
            .iter()
            .try_for_each(|(what, count)| writeln!(f, "  {what:<28}{count:>10}"))?;
        for (key, values) in &summary.crashes_by {
            let values: Vec<_> =
                values.iter().map(|(value, count)| format!("{value} {count}")).collect();
            writeln!(f, "  {key}: {}", values.join(", "))?;
        }
        for (path, reason) in &self.unsupported {
            writeln!(f, "  Not tested: {path}: {reason}")?;
        }
        let flips = summary.flipped_bits;
        if flips != Default::default() {
            writeln!(
                f,
                "\nFlipped bits, counted apart: {} harmless, {} refused by the engine, {} unnoticed by it",
                flips.harmless, flips.refused, flips.unnoticed
            )?;
        }
        if flips.unnoticed > 0 {
            let in_tables = flips.unnoticed_without_checksums;
            writeln!(
                f,
                "  Of the unnoticed, {in_tables} met tables without checksums, and {} the log's last flush.",
                flips.unnoticed - in_tables
            )?;
        }
        for failure in &summary.failures {
            let path = &failure.settings["wal.io"];
            writeln!(
                f,
                "\nFAIL seed {} ({path}), after crash {}: {}",
                failure.seed, failure.crash, failure.cause
            )?;
            writeln!(f, "  replay: {}", self.replay(failure))?;
        }
        match (summary.failed_seeds, summary.commits_lost) {
            (0, 0) => writeln!(f, "\nPASS: nothing was lost or corrupted"),
            (0, _) => {
                writeln!(f, "\nPASS: nothing was corrupted, and the settings allow these losses")
            }
            _ => Ok(()),
        }
    }
}
