//! The examples that end each command's `--help`.

use clap::CommandFactory;

use super::arguments::Arguments;

/// Each is what follows `flushlab`, and what it does.
const EXAMPLES: &[(&str, &str)] = &[
    ("reproduce --quick", "A first look"),
    ("reproduce --all --check", "Every bundled experiment; exits with 1 if a claim fails"),
    ("reproduce mmap-wal --unfitted", "The published rows, with nothing fitted to them"),
    ("reproduce mine.toml --out report", "Your own, with its claims judged"),
    (
        "run mmap-wal --only workload.scale=50 --set workload.clients=8,72",
        "Part of a sweep, at other loads",
    ),
    ("run mine.toml --machine westmere-8s --dry-run", "The points, and what they would take"),
    ("run mine.toml --on native --scratch /mnt/nvme", "The same code on this host"),
    ("run mine.toml --on postgres --scratch /mnt/nvme", "Real PostgreSQL under pgbench"),
    ("run mine.toml --shard 2/8 --out parts", "An eighth of it, for `flushlab merge`"),
    ("run mine.toml --executor slurm --sbatch-arg=--partition=batch", "All of it as a job array"),
    ("serve", "The lessons, the bundled experiments and their report"),
    ("serve mine.toml --machine ours.toml --port 0", "Your own files too, on any free port"),
    ("serve --export site", "The lessons and the report, for a class with only browsers"),
    ("merge parts --out whole", "Every shard in one folder"),
    ("merge one/shard-1-of-2.json two/shard-2-of-2.json", "Shards by name"),
    ("fit mmap-wal", "Derived values beside the recorded ones"),
    ("accuracy --out accuracy", "The errors of each set and in all, with a figure"),
    ("accuracy group-commit --check", "One set; exits with 1 if its errors have grown"),
    ("accuracy --fit --corpus mine.toml --out mine", "The shared constants, from your own corpus"),
    ("plot results/mine --size paper --out paper", "All its figures, for a paper"),
    ("plot simulated native imported", "Three results over each other"),
    ("compare before after", "Two results, variant by variant"),
    ("compare results/mine --metric tps,latency_p99_ms", "Each variant against the baseline"),
    (
        "explain mmap-wal --only workload.scale=50",
        "Where the time goes, and how the variants differ",
    ),
    ("trace mine.toml --only workload.clients=8 --out traces", "A trace for Perfetto"),
    ("import head=a.txt patched=b.txt --out theirs", "Two outputs of pgbench, as variants"),
    ("doctor --scratch /mnt/nvme", "What this host and that filesystem support"),
    ("crash-test --runs 200 --set wal.io=mmap", "Power cuts on one I/O path"),
    ("calibrate --scratch /mnt/nvme --out mine.toml", "A machine file of this host, for --machine"),
    ("validate --scratch /mnt/nvme --out validation", "Simulated beside measured, on this host"),
    ("list", "Everything that is bundled"),
    ("show skylake-2s", "A machine, with the source of each constant"),
    ("keys wal.mmap", "The keys of one section, and when each applies"),
    ("new mine.toml", "A commented starter"),
    ("new mine.toml --from mmap-wal", "A copy of a bundled experiment"),
    (
        "schema experiment > experiment.schema.json",
        "For a TOML file that starts `#:schema ./experiment.schema.json`",
    ),
    ("completions bash > ~/.local/share/bash-completion/completions/flushlab", "For Bash"),
    ("completions zsh > ~/.zfunc/_flushlab", "For Zsh, with ~/.zfunc in its fpath"),
    ("completions fish > ~/.config/fish/completions/flushlab.fish", "For fish"),
];

/// The command line, with its examples.
pub(super) fn command() -> clap::Command {
    Arguments::command().mut_subcommands(|command| {
        let own = examples(command.get_name());
        let own: String =
            own.map(|(line, what)| format!("\n  # {what}\n  flushlab {line}")).collect();
        if own.is_empty() {
            return command;
        }
        let notes =
            command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
        command.after_help(format!("{notes}Examples:{own}"))
    })
}

fn examples(command: &str) -> impl Iterator<Item = &(&str, &str)> {
    EXAMPLES.iter().filter(move |(line, _)| line.split(' ').next() == Some(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        for command in command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let name = command.get_name();
            assert!(help.contains(&format!("flushlab {name}")), "add one for {name} to EXAMPLES");
        }
    }

    #[test]
    fn every_example_parses() {
        for (line, _) in EXAMPLES {
            let words = line.split(' ').take_while(|word| *word != ">");
            let parsed = command().try_get_matches_from(["flushlab"].into_iter().chain(words));
            parsed.unwrap_or_else(|error| panic!("flushlab {line}\n{error}"));
        }
    }
}
