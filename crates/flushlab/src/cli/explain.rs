//! `flushlab explain`, and the choice of points that it shares with `trace`.

use std::path::{Path, PathBuf};

use clap::Args;
use flushlab_analysis::{Explanation, Focus};
use flushlab_experiment::{Library, Options};
use flushlab_lab::Plan;
use flushlab_measure::{InputError, Record, Source, Target};
use flushlab_targets::Probed;

use super::arguments::Common;
use super::console::{Progress, print};
use super::{Failure, interrupt};
use crate::Registry;

#[derive(Args)]
pub(super) struct Explain {
    #[command(flatten)]
    subject: Subject,
    /// Also rerun with each main cost halved, and rank the gains
    #[arg(long)]
    what_if: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Subject {
    /// An experiment file, a bundled name, or saved results
    #[arg(value_name = "FILE|NAME|RESULTS")]
    experiment: String,
    /// Choose the variants and the place in the sweep (default: every variant, at the last place)
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    only: Vec<String>,
    /// Set a key
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Use this machine instead of the experiment's
    #[arg(long, value_name = "FILE|NAME")]
    machine: Option<String>,
    /// Choose from the experiment's small part, which runs in seconds
    #[arg(long)]
    quick: bool,
}

pub(super) fn explain(
    library: &Library,
    registry: &Registry,
    arguments: &Explain,
) -> Result<(), Failure> {
    let Explain { subject, what_if, common } = arguments;
    let mut failures = Vec::new();
    let explanation = if let Some(record) = subject.real_results(library)? {
        let Subject { set, machine, quick, .. } = subject;
        if *what_if || *quick || !set.is_empty() || machine.is_some() || common.seed.is_some() {
            return Err(subject
                .refuse(&record, "of the flags that choose runs, only --only applies")
                .into());
        }
        Explanation::new(Focus::of_record(record, &subject.only)?)
    } else {
        let target = Probed(registry.simulator());
        let plan = subject.plan(library, &target, common.seed)?;
        let name = plan.name().to_owned();
        let mut explanation = Explanation::new(Focus::of_plan(plan));
        if *what_if {
            let keys = registry.keys();
            explanation.what_if(&|settings| target.0.levers(&keys, settings));
        }
        let progress = Progress::start(&name, explanation.runs());
        let capacity = super::sweep::capacity(common, Path::new("."));
        explanation.run(&target, capacity, &progress.control, &|| progress.advance());
        failures = explanation.failed_points();
        explanation
    };
    print(if common.json { explanation.to_json() } else { explanation.to_string() })?;
    if failures.is_empty() { Ok(()) } else { Err(Failure::Run(failures)) }
}

impl Subject {
    /// The `results.json` that it names. A bundled name goes before a folder of that name.
    fn results(&self, library: &Library) -> Option<PathBuf> {
        let path = Path::new(&self.experiment);
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return Some(path.to_owned());
        }
        (path.is_dir() && library.find(&self.experiment).is_err())
            .then(|| path.join("results.json"))
    }

    /// Saved results that were not simulated. Those that were are simulated again.
    pub(super) fn real_results(&self, library: &Library) -> Result<Option<Record>, InputError> {
        let record = self.results(library).map(|_| Record::read(Path::new(&self.experiment)));
        Ok(record.transpose()?.filter(|record| record.source != Source::Sim))
    }

    pub(super) fn refuse(&self, record: &Record, consequence: &str) -> InputError {
        let cause = format!("these results were {}, so {consequence}", record.source.label());
        InputError::new(&self.experiment, cause).with_help("to simulate, name an experiment")
    }

    pub(super) fn plan(
        &self,
        library: &Library,
        target: &dyn Target,
        seed: Option<u64>,
    ) -> Result<Plan, InputError> {
        let options = Options {
            machine: self.machine.clone(),
            set: self.set.clone(),
            only: self.only.clone(),
            seed,
            quick: self.quick,
            ..Options::default()
        };
        let results = self.results(library).map(|path| path.display().to_string());
        let study = library.study(results.as_ref().unwrap_or(&self.experiment), &options)?;
        let plan = Plan::new(study, target)?;
        super::ending::say_notes(&plan);
        interrupt::install();
        Ok(plan)
    }
}
