//! What a page asks for: an experiment, and what its controls change.

use std::collections::BTreeMap;

use flushlab_experiment::{Options, Point, Study};
use flushlab_lab::{Plan, SHRINK};
use flushlab_measure::{InputError, Place};
use flushlab_settings::Value;
use serde::Deserialize;

use crate::{Explorer, limits};

/// What `--set` would be given, by key.
pub(crate) type Changes = BTreeMap<String, String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    pub setup: Setup,
    /// What it is compared with.
    pub pinned: Option<Setup>,
    /// The id of the point to look at closely.
    pub point: Option<String>,
    /// The name of the figure that is being looked at.
    pub figure: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setup {
    pub kind: Kind,
    pub name: String,
    /// Stands in for the experiment's file.
    pub text: Option<String>,
    #[serde(default)]
    pub set: Changes,
    #[serde(default)]
    pub quick: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Lesson,
    /// A bundled one.
    Experiment,
    /// One that the command line names.
    File,
    /// One whose text the browser has read.
    Opened,
}

impl Setup {
    pub(crate) fn of_lesson(name: &str, set: Changes) -> Self {
        Self { kind: Kind::Lesson, name: name.to_owned(), text: None, set, quick: false }
    }

    /// The same file with no control used.
    pub(crate) fn unchanged(&self) -> Self {
        Self { set: Changes::new(), quick: false, ..self.clone() }
    }

    /// The key whose control the error belongs beside.
    pub(crate) fn key_at_fault(&self, error: &InputError) -> Option<&String> {
        let Place::Named(flag) = error.place() else { return None };
        self.set.keys().find(|key| flag.starts_with(&format!("--set {key}=")))
    }
}

impl Explorer {
    /// A pin holds a copy of the user's file, which is no difference while the file is the same.
    pub(crate) fn are_alike(&self, one: &Setup, other: &Setup) -> bool {
        let text =
            |setup: &Setup| Some(self.study(&setup.unchanged()).ok()?.experiment.file.text.clone());
        (&one.set, one.quick) == (&other.set, other.quick) && text(one) == text(other)
    }

    /// Compared points share one shrink. Where `auto` gives two set-ups different ones, both get the
    /// lesser, which is faithful to both.
    pub(crate) fn with_one_shrink(&self, mut setups: [Setup; 2]) -> [Setup; 2] {
        if let [Some(one), Some(other)] = setups.each_ref().map(|setup| self.auto_shrink(setup))
            && one != other
        {
            let more_shrunk = &mut setups[usize::from(one < other)];
            more_shrunk.set.insert(SHRINK.to_owned(), one.min(other).to_string());
        }
        setups
    }

    /// What `auto` comes to, if all of a set-up's points have that and share the result.
    fn auto_shrink(&self, setup: &Setup) -> Option<u64> {
        let is_auto = |point: &Point| point.get(SHRINK).is_some_and(|it| it.value == Value::Auto);
        let study = self.study(setup).ok().filter(|study| study.points.list.iter().all(is_auto))?;
        let plan = self.plan(study).ok()?;
        let mut shrinks = plan.prepared.iter().flatten().map(|how| how.shrink);
        shrinks.next().filter(|&first| shrinks.all(|other| other == first))
    }

    pub(crate) fn plan(&self, study: Study) -> Result<Plan, InputError> {
        limits::check_count(study.points.list.iter().map(Point::repeats).sum())?;
        Plan::new(study, &self.simulations.target)
    }

    /// Reads a set-up as `flushlab run` would, except that no value can name a file on the disk.
    pub(crate) fn study(&self, setup: &Setup) -> Result<Study, InputError> {
        let source = self.subjects.source(&self.library, setup)?;
        let set = setup.set.iter().map(|(key, values)| format!("{key}={values}")).collect();
        let options = Options { set, quick: setup.quick, ..Options::default() };
        self.library.sealed_study(&source.reference, source.inputs, &options)
    }
}
