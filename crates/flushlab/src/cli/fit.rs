//! `flushlab fit`.

use flushlab_lab::{FitError, Lab, Options};

use super::console::{print, say};
use super::{Failure, arguments, interrupt};
use crate::Registry;

pub(super) fn fit(
    lab: &Lab,
    registry: &Registry,
    arguments: &arguments::Fit,
) -> Result<(), Failure> {
    let mut options = Options::default();
    options.seed = arguments.common.seed;
    let study = lab.study(&arguments.experiment, &options)?;
    interrupt::install();
    let on_trial = |trial: &str| say(format_args!("{}: {trial}", study.name()));
    let derived = match study.fit(&*registry.sim_target(), arguments.common.jobs(), &on_trial) {
        Ok(derived) => derived,
        Err(FitError::Input(error)) => return Err(error.into()),
        Err(error) => return Err(Failure::Run(vec![error.to_string()])),
    };
    print(if arguments.common.json { derived.to_json() } else { derived.to_string() })?;
    derived.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(())
}
