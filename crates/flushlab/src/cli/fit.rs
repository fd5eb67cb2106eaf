//! `flushlab fit`.

use flushlab_analysis::FitError;
use flushlab_experiment::{Library, Options};

use super::console::{print, say};
use super::{Failure, arguments, interrupt};
use crate::Registry;

pub(super) fn fit(
    library: &Library,
    registry: &Registry,
    arguments: &arguments::Fit,
) -> Result<(), Failure> {
    let options = Options { seed: arguments.common.seed, ..Options::default() };
    let study = library.study(&arguments.experiment, &options)?;
    interrupt::install();
    let on_trial = |trial: &str| say(format_args!("{}: {trial}", study.name()));
    let derived = match flushlab_analysis::fit(
        &study,
        &registry.simulator(),
        arguments.common.jobs(),
        &on_trial,
    ) {
        Ok(derived) => derived,
        Err(FitError::Input(error)) => return Err(error.into()),
        Err(error) => return Err(Failure::Run(vec![error.to_string()])),
    };
    print(if arguments.common.json { derived.to_json() } else { derived.to_string() })?;
    derived.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(())
}
