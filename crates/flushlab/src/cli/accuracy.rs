//! `flushlab accuracy`.

use std::path::{Path, PathBuf};

use clap::Args;
use flushlab_analysis::{Fitting, Score, Scoring};
use flushlab_experiment::corpus::{Corpus, FIT_FILE};
use flushlab_experiment::{Library, Options};
use flushlab_lab::{Plan, Results, Sweep};
use flushlab_measure::{InputError, Target};

use super::arguments::Common;
use super::console::{argument, print, say};
use super::ending::{conclude, unwritten};
use super::sweep::{Resuming, capacity};
use super::{Failure, interrupt};
use crate::Registry;

const DEFAULT_OUT: &str = "results/accuracy";

#[derive(Args)]
pub(super) struct Accuracy {
    /// Only these sets of the corpus (default: all)
    #[arg(value_name = "SET")]
    sets: Vec<String>,
    /// Where to write the tables, the figure and score.json, or the fit (default: results/accuracy)
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Exit with 1 if an error passes the built-in score's by a tenth of it plus 2 percentage points
    #[arg(long, conflicts_with_all = ["fit", "quick", "dry_run"])]
    check: bool,
    /// Let --check compare with this score.json instead
    #[arg(long, value_name = "FILE", requires = "check")]
    against: Option<PathBuf>,
    /// Fit the shared constants on a sample of the rows, and write fit.toml, instead of scoring
    #[arg(long)]
    fit: bool,
    /// A corpus file to use instead of the bundled one
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// The fit to score (default: the fit.toml beside the corpus file)
    #[arg(long, value_name = "FILE", conflicts_with = "fit")]
    constants: Option<PathBuf>,
    /// Run a few rows of each set briefly, for rough numbers
    #[arg(long)]
    quick: bool,
    /// Check everything and estimate each set's time, but run and write nothing
    #[arg(long, conflicts_with = "json")]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    resuming: Resuming,
}

pub(super) fn accuracy(
    library: &Library,
    registry: &Registry,
    arguments: &Accuracy,
) -> Result<(), Failure> {
    let (seed, quick) = (arguments.common.seed, arguments.quick);
    let options = Options { seed, quick, ..Options::default() };
    let mut corpus = library.corpus(arguments.corpus.as_deref(), &options)?;
    corpus.keep_sets(&arguments.sets)?;
    let target = registry.simulator();
    match arguments.fit {
        true => arguments.fit(corpus, &target),
        false => arguments.score(library, corpus, &target),
    }
}

impl Accuracy {
    fn fit(&self, corpus: Corpus, target: &dyn Target) -> Result<(), Failure> {
        let (fitting, plans) = Fitting::plan(corpus, target)?;
        if self.dry_run {
            return self.foretell(plans);
        }
        let folder = flushlab_report::folder_for_accuracy(self.out(), true)?;
        let found = fitting.solve(&self.run(plans, target)?).map_err(Failure::Run)?;
        let saved = interrupt::uninterrupted(|| flushlab_report::save_fit(&folder, &found));
        print(if self.common.json { found.to_json() } else { found.to_string() })?;
        saved.map_err(|error| unwritten(&folder, &error))?;
        found.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
        let file = argument(&self.out().join(FIT_FILE));
        say(format_args!("The fit is written. To score it, replace --fit with --constants {file}"));
        Ok(())
    }

    fn score(&self, library: &Library, corpus: Corpus, target: &dyn Target) -> Result<(), Failure> {
        let earlier = self.check.then(|| self.earlier_score(&corpus)).transpose()?;
        let fit = library.shared_fit(&corpus, self.constants.as_deref())?;
        let (scoring, plans) = Scoring::plan(corpus, fit, target)?;
        if self.dry_run {
            return self.foretell(plans);
        }
        let folder = flushlab_report::folder_for_accuracy(self.out(), false)?;
        let scored = scoring.conclude(&self.run(plans, target)?).map_err(Failure::Run)?;
        let saved = interrupt::uninterrupted(|| flushlab_report::save_score(&folder, &scored));
        print(if self.common.json { scored.to_json() } else { scored.to_string() })?;
        if let Some(missing_font) = saved.map_err(|error| unwritten(&folder, &error))? {
            say(format_args!("warning: {missing_font}"));
        }
        say(format_args!("The tables and the figure are in {}.", self.out().display()));
        conclude(earlier.map(|earlier| scored.score.regressions(&earlier)).unwrap_or_default())
    }

    /// What `--check` compares with. A set that it lacks would pass unchecked, so that is refused.
    fn earlier_score(&self, corpus: &Corpus) -> Result<Score, InputError> {
        let score = self.against.as_deref().map_or(Ok(Score::bundled().clone()), Score::read)?;
        if score.quick {
            return Err(InputError::new("--check", "the score to compare with is of a quick run"));
        }
        match corpus.sets.iter().map(|set| set.study.name()).find(|name| !score.has_set(name)) {
            Some(name) => Err(InputError::new("--check", format!("the score has no set `{name}`"))
                .with_help("name an earlier score.json of this corpus with --against")),
            None => Ok(score),
        }
    }

    fn run(&self, plans: Vec<Plan>, target: &dyn Target) -> Result<Vec<Results>, Failure> {
        let store = self.resuming.store(self.out.as_deref(), None)?;
        interrupt::install();
        let mut all = Vec::new();
        for plan in plans {
            let mut sweep = Sweep::new(plan, None, store.clone());
            self.resuming.take_up(&mut sweep);
            self.resuming.run(&mut sweep, &store, target, &self.common)?;
            let (results, _) = sweep.finish(|results| (results, Ok(())));
            // A fit runs each point many times, and would repeat its warnings.
            for warning in results.warnings().iter().filter(|_| !self.fit) {
                say(format_args!("warning: {}: {warning}", results.plan.name()));
            }
            all.push(results);
        }
        Ok(all)
    }

    fn foretell(&self, plans: Vec<Plan>) -> Result<(), Failure> {
        let store = self.resuming.store(self.out.as_deref(), None)?;
        let capacity = capacity(&self.common, self.out());
        plans.into_iter().try_for_each(|plan| {
            let mut sweep = Sweep::new(plan, None, store.clone());
            self.resuming.take_up(&mut sweep);
            print(format_args!("{}: {}", sweep.plan().name(), sweep.forecast(capacity)))
        })
    }

    fn out(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new(DEFAULT_OUT))
    }
}

#[cfg(test)]
mod tests {
    use flushlab_experiment::Assignment;
    use flushlab_settings::Provenance;

    use super::*;

    #[test]
    fn the_defaults_are_those_of_the_committed_fit() {
        let registry = Registry::standard();
        let library = Library::new(registry.keys(), registry.metrics(), crate::bundled::files());
        let corpus = library.corpus(None, &Options::default()).unwrap();
        let fit = library.shared_fit(&corpus, None).unwrap();
        let mut stale = Vec::new();
        for (constant, fitted) in corpus.constants.iter().zip(&fit.0) {
            let Assignment { value, provenance, .. } = &constant.current;
            if *value != fitted.value || *provenance != Provenance::Fitted {
                let (name, mark) = (constant.name(), provenance.name());
                stale.push(format!("{name} is {value}, {mark}; the fit has {}", fitted.value));
            }
        }
        assert!(!fit.0.is_empty() && stale.is_empty(), "{stale:#?}");
    }
}
