//! The user's own arguments for `sbatch`, read as `sbatch` reads them.

use std::env;

use flushlab_measure::InputError;

/// The options by which tasks are found again, and those that would keep `sbatch` from returning.
const RESERVED_LONG: [&str; 5] = ["array", "job-name", "wrap", "wait", "test-only"];
const RESERVED_SHORT: [char; 3] = ['a', 'J', 'W'];
/// Short options without a value, which others may follow in the same argument.
const SWITCHES: [char; 5] = ['H', 'O', 'Q', 's', 'v'];

/// One option, and the value that is attached to it.
enum Argument<'a> {
    Long(&'a str, Option<&'a str>),
    Short(char, Option<&'a str>),
    Other,
}

impl<'a> Argument<'a> {
    fn parse(argument: &'a str) -> Self {
        if let Some(option) = argument.strip_prefix("--") {
            return match option.split_once(['=', ' ']) {
                Some((name, value)) => Self::Long(name, Some(value)),
                None => Self::Long(option, None),
            };
        }
        let letters = argument.strip_prefix('-').unwrap_or_default();
        let mut letters = letters.trim_start_matches(SWITCHES).chars();
        let Some(letter) = letters.next() else { return Self::Other };
        Self::Short(letter, Some(letters.as_str()).filter(|value| !value.is_empty()))
    }
}

pub fn check_sbatch_argument(argument: &str) -> Result<(), InputError> {
    let is_reserved = match Argument::parse(argument) {
        // A long option may be abbreviated.
        Argument::Long(name, _) => RESERVED_LONG.iter().any(|own| own.starts_with(name)),
        Argument::Short(letter, _) => RESERVED_SHORT.contains(&letter),
        Argument::Other => false,
    };
    if !is_reserved {
        return Ok(());
    }
    Err(InputError::new(format!("--sbatch-arg {argument}"), "flushlab could not follow such a job")
        .with_help(
            "it names, numbers and awaits the tasks itself; --tasks says how many there are",
        ))
}

/// The list of clusters that `sbatch` will choose from, if the arguments or the environment name one.
pub(super) fn clusters(arguments: &[String]) -> Option<String> {
    let mut named = None;
    for (index, argument) in arguments.iter().enumerate() {
        if let Argument::Long("cluster" | "clusters", value) | Argument::Short('M', value) =
            Argument::parse(argument)
        {
            named = value.map(str::to_owned).or_else(|| arguments.get(index + 1).cloned());
        }
    }
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    named.or_else(|| variable("SBATCH_CLUSTERS")).or_else(|| variable("SLURM_CLUSTERS"))
}
