//! What is generated from the code for editors, shells and the manual.

use clap::{Args, ValueEnum};
use clap_complete::Shell;
use flushlab_experiment::{FileKind, Library};
use flushlab_settings::Key;

use super::console::print;
use super::{Failure, help};

const KEYS_HEADING: &str = "# Keys

Every key that an [experiment file](experiment-files.md) or `--set` takes. A machine file has the `hardware.*` keys, without that
prefix, and its values replace these defaults. `flushlab keys --markdown > docs/keys.md` generates this page from the code.

The last column says when a key has any effect. An experiment that compares a key's values where it has none
[is refused](experiment-files.md#keys-without-effect).
";

#[derive(Args)]
pub(super) struct Schema {
    /// The kind of file
    #[arg(default_value = "experiment", ignore_case = true)]
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Experiment,
    Machine,
    Processor,
    Device,
    Published,
    Corpus,
}

#[derive(Args)]
pub(super) struct Completions {
    /// The shell that is to read them
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(super) fn schema(library: &Library, arguments: &Schema) -> Result<(), Failure> {
    print(library.schema(match arguments.kind {
        Kind::Experiment => FileKind::Experiment,
        Kind::Machine => FileKind::Machine,
        Kind::Processor => FileKind::Processor,
        Kind::Device => FileKind::Device,
        Kind::Published => FileKind::Published,
        Kind::Corpus => return print(library.corpus_schema()),
    }))
}

pub(super) fn completions(arguments: &Completions) -> Result<(), Failure> {
    // A crate with strategies of its own has a binary of another name.
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let name = program.file_name().and_then(|name| name.to_str()).unwrap_or("flushlab");
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut help::command(), name, &mut script);
    print(String::from_utf8_lossy(&script))
}

/// The key reference, with a table for each section.
pub(super) fn keys(library: &Library, prefix: Option<&str>) -> Result<(), Failure> {
    let mut keys = library.keys(prefix.unwrap_or_default())?;
    keys.sort_by_key(|key| section(key));
    let tables = keys.chunk_by(|one, other| section(one) == section(other)).map(|keys| {
        let rows = keys.iter().map(|key| {
            let default = Some(key.default().to_string()).filter(|text| !text.is_empty());
            let default = default.map(|text| format!("`{text}`")).unwrap_or_default();
            let (name, applies) = (format!("`{}`", key.name()), key.condition().describe());
            let cells = [name, default, key.takes(), key.help().to_owned(), applies];
            format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
        });
        let rows: String = rows.collect();
        format!(
            "\n## {}\n\n| Key | Default | Takes | Meaning | Applies |\n|---|---|---|---|---|\n{rows}",
            section(keys[0])
        )
    });
    print(KEYS_HEADING.to_owned() + &tables.collect::<String>())
}

/// The first word of its name, or the first two of the hardware's many keys.
fn section(key: &Key) -> &str {
    let name = key.name();
    let dot = name.match_indices('.').nth(usize::from(name.starts_with("hardware.")));
    dot.map_or(name, |(at, _)| &name[..at])
}
