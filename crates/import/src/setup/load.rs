//! From pgbench's options to keys.

use flushlab_measure::InputError;

use super::draft::Translation;
use super::{Invocation, Parameter, server};

/// The source of a value that no option gives.
pub(super) const DEFAULT: &str = "pgbench's default";
const BUILTINS: [&str; 3] = ["tpcb-like", "simple-update", "select-only"];
/// Options that change the load or the tables in ways that the model lacks.
const NOT_MODELLED: [&str; 9] = [
    "fillfactor",
    "foreign-keys",
    "index-tablespace",
    "init-steps",
    "latency-limit",
    "max-tries",
    "partition-method",
    "partitions",
    "tablespace",
];

/// `knows_scale` is whether a `pgbench -i` has set the scale, which a run's `--scale` only reports.
pub(super) fn translate(
    invocation: &Invocation,
    knows_scale: bool,
    translation: &mut Translation<'_>,
) -> Result<(), InputError> {
    let Invocation { command, place, .. } = invocation;
    let is_run = !command.initializes();
    // Without --jobs pgbench has one thread, where flushlab has one for each client.
    let default = if is_run { "workload.jobs" } else { "workload.scale" };
    translation.set(default, "1", DEFAULT, place)?;
    for (name, value) in &command.options {
        let option = format!("--{name}{}{value}", if value.is_empty() { "" } else { "=" });
        match key_of(invocation, name, value, knows_scale)? {
            Some((key, value)) => translation.set(&key, &value, &option, place)?,
            None if NOT_MODELLED.contains(name) => drop(translation.not_modelled.insert(option)),
            None if *name == "initialize" => {}
            None if is_run && is_translated_together(name) => {}
            // Without its value, since a connection string may hold a password.
            None => drop(translation.no_effect.insert(format!("--{name}"))),
        }
    }
    let unknown = command.unknown.iter().map(|option| format!("{option} (unknown, at {place})"));
    translation.not_modelled.extend(unknown);
    if is_run {
        scripts(invocation, translation)?;
        connection(invocation, translation)?;
    }
    Ok(())
}

fn is_translated_together(option: &str) -> bool {
    ["builtin", "file", "select-only", "skip-some-updates", "host"].contains(&option)
}

fn key_of(
    Invocation { command, place, .. }: &Invocation,
    option: &str,
    value: &str,
    knows_scale: bool,
) -> Result<Option<(String, String)>, InputError> {
    let error = |cause: String| InputError::new(place, format!("--{option}: {cause}"));
    let count = |text: &str| {
        let error = error(format!("`{text}` is not a whole number"));
        text.parse::<u64>().map_err(|_| match text.contains('$') {
            true => error.with_help("write the number in place of the shell's variable"),
            false => error,
        })
    };
    let (key, value) = match option {
        "scale" if knows_scale && !command.initializes() => return Ok(None),
        "scale" => ("workload.scale", count(value)?.to_string()),
        "client" => ("workload.clients", count(value)?.to_string()),
        "jobs" => ("workload.jobs", count(value)?.to_string()),
        "time" if command.value("transactions").is_some() => {
            return Err(error("pgbench takes either this or --transactions".to_owned()));
        }
        "time" => ("run.duration", format!("{}s", count(value)?)),
        "transactions" => {
            let clients = command.value("client").and_then(|text| text.parse().ok());
            ("run.transactions", count(value)?.saturating_mul(clients.unwrap_or(1)).to_string())
        }
        "protocol" => ("workload.protocol", value.to_owned()),
        "rate" => ("workload.rate", value.to_owned()),
        "connect" => ("workload.reconnect", "on".to_owned()),
        "unlogged-tables" => ("workload.logged", "off".to_owned()),
        "define" => {
            let pair = value.split_once('=');
            let (name, value) = pair.ok_or_else(|| error("expected NAME=VALUE".to_owned()))?;
            return Ok(Some((format!("workload.variables.{name}"), value.to_owned())));
        }
        _ => return Ok(None),
    };
    Ok(Some((key.to_owned(), value)))
}

/// One built-in script is `workload.script`. Any other mix is `workload.files`.
fn scripts(invocation: &Invocation, translation: &mut Translation<'_>) -> Result<(), InputError> {
    let Invocation { command, place, .. } = invocation;
    let (mut scripts, mut options) = (Vec::new(), Vec::new());
    for (option, value) in &command.options {
        let (name, weight) = value.split_at(value.rfind('@').unwrap_or(value.len()));
        let script = match *option {
            "select-only" => "builtin:select-only".to_owned(),
            "skip-some-updates" => "builtin:simple-update".to_owned(),
            "builtin" => format!("builtin:{}", builtin(name, place)?),
            "file" => script_path(invocation, name, translation),
            _ => continue,
        };
        scripts.push(script + weight);
        options.push(format!("--{option} {value}").trim_end().to_owned());
    }
    let options = options.join(" ");
    match Vec::from_iter(scripts.iter().map(|script| script.strip_prefix("builtin:")))[..] {
        [] => translation.set("workload.script", BUILTINS[0], DEFAULT, place),
        [Some(only)] => {
            let name = only.split('@').next().unwrap_or(only);
            translation.set("workload.script", name, &options, place)
        }
        _ => {
            translation.insert("workload.files", scripts.into(), &options, place);
            Ok(())
        }
    }
}

/// pgbench takes any prefix that only one name has.
fn builtin(prefix: &str, place: &str) -> Result<&'static str, InputError> {
    match Vec::from_iter(BUILTINS.into_iter().filter(|name| name.starts_with(prefix)))[..] {
        [name] => Ok(name),
        _ => {
            let cause = format!("--builtin: `{prefix}` is not one of {}", BUILTINS.join(", "));
            Err(InputError::new(place, cause))
        }
    }
}

/// Absolute, because the experiment file is written to another folder.
fn script_path(invocation: &Invocation, name: &str, translation: &mut Translation<'_>) -> String {
    let candidates = [invocation.folder.join(name), name.into()];
    match candidates.iter().find_map(|path| path.canonicalize().ok()) {
        Some(path) => path.to_string_lossy().into_owned(),
        None => {
            translation.warnings.push(format!(
                "{}: the script {name} is not here. Give its path in workload.files.",
                invocation.place
            ));
            name.to_owned()
        }
    }
}

/// The transport that the host implies, and the parameters of `PGOPTIONS`.
fn connection(
    invocation: &Invocation,
    translation: &mut Translation<'_>,
) -> Result<(), InputError> {
    let Invocation { command, place, .. } = invocation;
    let environment = command.environment();
    let variable = |name| environment.iter().find(|(own, _)| own == name).map(|(_, v)| &v[..]);
    let host = command.value("dbname").and_then(host_in).or(command.value("host"));
    if let Some(host) = host.or(variable("PGHOST")) {
        let transport = match host {
            _ if host.is_empty() || host.starts_with(['/', '@', '%']) => "unix",
            _ if host.starts_with("127.") || ["localhost", "::1"].contains(&host) => "tcp",
            _ => "network",
        };
        translation.set("workload.transport", transport, &format!("--host={host}"), place)?;
    }
    let words = variable("PGOPTIONS").unwrap_or_default().split_whitespace();
    let parameters = Vec::from_iter(words.filter_map(|word| {
        let (name, value) =
            word.trim_start_matches("--").trim_start_matches("-c").split_once('=')?;
        Some(Parameter::at(place.clone(), &name.replace('-', "_"), value))
    }));
    server::translate(&parameters, None, translation)
}

/// The host in a connection string of either form.
fn host_in(database: &str) -> Option<&str> {
    let keyword = database.split([' ', '?', '&']).find_map(|pair| pair.strip_prefix("host="));
    keyword.or_else(|| {
        let authority = database.split_once("://")?.1.split(['/', '?']).next()?;
        let address = authority.rsplit('@').next()?;
        match address.strip_prefix('[') {
            Some(bracketed) => bracketed.split(']').next(),
            None => address.split(':').next(),
        }
    })
}
