//! The commands that run nothing: `list`, `show`, `keys` and `new`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use flushlab_experiment::{Bundled, Library};
use flushlab_measure::InputError;
use flushlab_settings::Condition;
use serde_json::json;

use super::Failure;
use super::console::{print, say};

const STARTER: &str = include_str!("starter.toml");

pub(super) fn list(library: &Library, json: bool) -> Result<(), Failure> {
    let files = library.list()?;
    if json {
        let entry = |file: &Bundled| {
            let Bundled { kind, name, title, headline, .. } = file;
            json!({ "kind": kind, "name": name, "title": title, "headline": headline })
        };
        return print(format_args!("{:#}\n", json!(Vec::from_iter(files.iter().map(entry)))));
    }
    let width = files.iter().map(|file| file.name.len()).max().unwrap_or(0);
    let kinds = files.chunk_by(|one, other| one.kind == other.kind).map(|files| {
        let lines = files.iter().map(|file| {
            let mark = if file.headline { " (headline)" } else { "" };
            format!("  {:width$}  {}{mark}\n", file.name, file.title)
        });
        format!("{}s\n{}", files[0].kind, lines.collect::<String>())
    });
    print(kinds.collect::<Vec<_>>().join("\n"))
}

pub(super) fn show(library: &Library, name: &str) -> Result<(), Failure> {
    let file = library.find(name)?;
    if !scripts_of(library, &file)?.is_empty() {
        say(format_args!("`flushlab new FILE --from {}` copies its scripts too.", file.name));
    }
    print(file.text)
}

pub(super) fn keys(library: &Library, prefix: &str, json: bool) -> Result<(), Failure> {
    let keys = library.keys(prefix)?;
    if json {
        let entries = keys.iter().map(|key| {
            let (name, default, help) = (key.name(), key.default().to_string(), key.help());
            json!({
                "key": name,
                "default": default,
                "takes": key.takes(),
                "help": help,
                "applies": key.condition().describe(),
            })
        });
        return print(format_args!("{:#}\n", json!(Vec::from_iter(entries))));
    }
    let entries = keys.iter().map(|key| {
        let mut text = indented(key.help());
        if *key.condition() != Condition::ALWAYS {
            text += &indented(&format!("Applies {}.", key.condition().describe()));
        }
        format!("{} = {}  ({})\n{text}", key.name(), key.default(), key.takes())
    });
    print(entries.collect::<String>())
}

pub(super) fn new(library: &Library, path: &Path, from: Option<&str>) -> Result<(), Failure> {
    let Some(name) = from else { return write_new(path, STARTER) };
    let file = library.find(name)?;
    let mut missing = Vec::new();
    for (name, text) in scripts_of(library, &file)? {
        let script = path.with_file_name(name);
        match fs::read(&script) {
            // An earlier copy of the experiment has brought it.
            Ok(there) if there == text.as_bytes() => {}
            Ok(_) => {
                let error = InputError::new(script.display(), "it exists already, with other text");
                return Err(error
                    .with_help("`new` never overwrites; choose another folder")
                    .into());
            }
            Err(_) => missing.push((script, text)),
        }
    }
    write_new(path, &file.text)?;
    for (script, text) in missing {
        // If this fails, so does the write, which names the cause.
        fs::create_dir_all(script.with_file_name("")).ok();
        write_new(&script, &text)?;
    }
    Ok(())
}

fn scripts_of(library: &Library, file: &Bundled) -> Result<BTreeMap<String, String>, InputError> {
    if file.kind == "experiment" { library.scripts_of(&file.name) } else { Ok(BTreeMap::new()) }
}

fn write_new(path: &Path, text: &str) -> Result<(), Failure> {
    let refuse = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => InputError::new(path.display(), "it exists already")
            .with_help("`new` never overwrites; choose another name"),
        _ => InputError::new(path.display(), format!("cannot write it: {error}")),
    };
    let mut file = File::create_new(path).map_err(refuse)?;
    file.write_all(text.as_bytes()).map_err(refuse).inspect_err(|_| {
        fs::remove_file(path).ok();
    })?;
    say(format_args!("Wrote {}.", path.display()));
    Ok(())
}

fn indented(paragraph: &str) -> String {
    const WIDTH: usize = 92;
    let mut lines: Vec<String> = Vec::new();
    for word in paragraph.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| format!("    {line}\n")).collect()
}
