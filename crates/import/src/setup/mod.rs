//! How a benchmark was set up: the server's parameters and pgbench's command lines.
//!
//! They become the start of an experiment file. Each parameter and option is mapped to a key, or
//! listed as having no effect, or listed as not modelled.

mod classes;
mod conf;
mod draft;
mod dump;
mod load;
mod server;
mod values;

use std::path::{Path, PathBuf};

pub(crate) use draft::Draft;
use flushlab_measure::InputError;

use crate::pgbench::Command;
use crate::{Input, Text, cells};

/// A file that starts with this many other lines holds no set-up.
const HEAD: usize = 1000;
/// Ends a cycle of `include` directives.
const MOST_INCLUDES: usize = 100;

/// All that the files set, in their order.
#[derive(Debug, Default)]
pub(crate) struct Setup {
    files: Vec<String>,
    /// The names that the command line gives to files.
    variants: Vec<String>,
    parameters: Vec<Parameter>,
    commands: Vec<Invocation>,
    /// The directives whose files could not be read, each with the cause.
    unfollowed: Vec<String>,
    includes: usize,
}

#[derive(Clone, Debug)]
struct Parameter {
    /// In lower case.
    name: String,
    /// An error is what is wrong with its syntax.
    value: Result<String, String>,
    /// What a bare number counts, if a dump says so.
    unit: Option<String>,
    /// `FILE:LINE`.
    place: String,
    variant: Option<String>,
    /// The server reads `postgresql.auto.conf`, which `ALTER SYSTEM` writes, after all other files.
    is_automatic: bool,
}

#[derive(Debug)]
struct Invocation {
    command: Command,
    place: String,
    variant: Option<String>,
    /// Where its scripts are looked for first.
    folder: PathBuf,
}

/// What one file holds of a set-up.
#[derive(Default)]
pub(crate) struct Scan {
    parameters: Vec<Parameter>,
    commands: Vec<(Command, usize)>,
    /// The indexes of the lines that are something else.
    foreign: Vec<usize>,
    /// Whether it is a configuration file, even if it sets nothing.
    is_conf: bool,
    /// Whether it starts with `#!`.
    is_script: bool,
}

impl Parameter {
    fn new(file: &Text, index: usize, name: &str, value: &str) -> Self {
        Self {
            is_automatic: file.name.ends_with(".auto.conf")
                || file.lines[index].to_ascii_lowercase().contains("alter system "),
            ..Self::at(file.place(index), name, value)
        }
    }

    fn at(place: String, name: &str, value: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let value = Ok(value.to_owned());
        Self { name, value, unit: None, place, variant: None, is_automatic: false }
    }

    fn error(&self, cause: impl std::fmt::Display) -> InputError {
        InputError::new(&self.place, format!("{}: {cause}", self.name))
    }

    fn text(&self) -> Result<&str, InputError> {
        self.value.as_deref().map_err(|cause| self.error(cause))
    }
}

impl Scan {
    pub(crate) fn new(file: &Text) -> Self {
        let mut scan = Self { is_conf: file.name.ends_with(".conf"), ..Self::default() };
        let mut index = 0;
        while index < file.lines.len() && (scan.foreign.len() < HEAD || scan.has_setup()) {
            index = scan.read(file, index);
        }
        scan
    }

    /// Reads what starts at a line, and returns the index of the line after it.
    fn read(&mut self, file: &Text, index: usize) -> usize {
        let line = file.lines[index].trim();
        let setting = conf::setting(line);
        let sets_known = setting.as_ref().is_some_and(|(name, _)| classes::of(name).is_some());
        // After `#`, which may also be root's prompt, a command counts only outside a script or a
        // configuration file.
        let is_comment = line.starts_with('#')
            && (self.is_conf || self.is_script || !line.starts_with("# pgbench"));
        if is_comment || cells::is_filler(line) || dump::is_rule(line) {
            self.is_script |= line.starts_with("#!");
            self.is_conf |= is_comment && conf::is_disabled_setting(line);
        } else if line.contains("tps = ") || line.ends_with(" n/a") {
            // Output may follow a command on its line, and pg_test_fsync has a row `fsync n/a`.
            self.foreign.push(index);
        } else if let Some((parameters, end)) = dump::read(file, index) {
            self.parameters.extend(parameters);
            return end;
        } else if let Some((commands, end)) =
            Command::read(&file.lines, index).filter(|_| !sets_known)
        {
            self.commands.extend(commands.into_iter().map(|command| (command, index)));
            return end;
        } else if let Some((name, value)) = setting {
            self.parameters.push(Parameter { value, ..Parameter::new(file, index, &name, "") });
        } else {
            self.foreign.push(index);
        }
        index + 1
    }

    pub(crate) fn has_parameters(&self) -> bool {
        let is_known = |name: &str| classes::of(name).is_some() || conf::INCLUDES.contains(&name);
        self.parameters.iter().any(|parameter| is_known(&parameter.name))
    }

    pub(crate) fn has_setup(&self) -> bool {
        self.is_conf || self.has_parameters() || !self.commands.is_empty()
    }

    /// Whether the file holds a set-up and nothing else. `tps = 950` looks like a parameter too.
    pub(crate) fn is_pure(&self) -> bool {
        let is_result = |name: &str| ["tps", "latency"].contains(&name);
        self.has_setup()
            && self.foreign.is_empty()
            && !self.parameters.iter().any(|parameter| is_result(&parameter.name))
    }
}

impl Setup {
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The names of the files, without their folders.
    fn title(&self) -> String {
        let name = |file: &String| file.rsplit('/').next().unwrap_or(file).to_owned();
        format!("From {}", Vec::from_iter(self.files.iter().map(name)).join(", "))
    }

    pub(crate) fn add(
        &mut self,
        mut scan: Scan,
        file: &Text,
        input: &Input,
        warnings: &mut Vec<String>,
    ) -> Result<(), InputError> {
        for &index in &scan.foreign {
            let first_word = file.lines[index].split_whitespace().next().unwrap_or_default();
            if classes::of(first_word).is_some() {
                let error = file.error(index, format!("{first_word}: its value cannot be read"));
                return Err(error.with_help("write NAME = VALUE, with quotes round any spaces"));
            }
        }
        if !scan.foreign.is_empty() {
            let lines = crate::lines::ranges(scan.foreign.iter().map(|&index| index..index + 1));
            warnings.push(format!(
                "{}:{lines}: this is no parameter and no pgbench command, and is left out.",
                file.name
            ));
        }
        self.files.push(file.name.clone());
        let variant = input.variant.clone().filter(|name| !self.variants.contains(name));
        self.variants.extend(variant);
        for mut parameter in std::mem::take(&mut scan.parameters) {
            parameter.variant.clone_from(&input.variant);
            match conf::INCLUDES.contains(&&parameter.name[..]) {
                true => self.include(&parameter, input, warnings)?,
                false => self.parameters.push(parameter),
            }
        }
        self.commands.extend(scan.commands.into_iter().map(|(command, index)| Invocation {
            command,
            place: file.place(index),
            variant: input.variant.clone(),
            folder: input.folder().to_owned(),
        }));
        Ok(())
    }

    /// Reads the files that a directive names, in its place. Those that are not here are listed.
    fn include(
        &mut self,
        directive: &Parameter,
        input: &Input,
        warnings: &mut Vec<String>,
    ) -> Result<(), InputError> {
        let target = input.folder().join(directive.text()?);
        let paths = match &directive.name[..] {
            "include_dir" => conf_files(&target),
            _ => target.is_file().then(|| vec![target]),
        };
        let Some(paths) = paths else {
            let (name, place) = (&directive.name, &directive.place);
            let entry = format!("{name} '{}' ({place})", directive.text()?);
            warnings.push(format!("{entry} is not followed, because it is not there."));
            self.unfollowed.push(entry);
            return Ok(());
        };
        for path in paths {
            self.includes += 1;
            if self.includes > MOST_INCLUDES {
                let cause = format!("over {MOST_INCLUDES} files are included; is there a cycle?");
                return Err(directive.error(cause));
            }
            let file = Text::read(crate::Lines::open(&path)?)?;
            let input = Input { path, variant: input.variant.clone() };
            self.add(Scan::new(&file), &file, &input, warnings)?;
        }
        Ok(())
    }
}

/// The files that `include_dir` reads, in its order.
fn conf_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_read = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.ends_with(".conf") && !name.starts_with('.') && entry.path().is_file()
    };
    let entries = folder.read_dir().ok()?.flatten().filter(is_read);
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    Some(paths)
}
