//! An experiment with its flags applied: every file read, every point known.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::{BUNDLED, InputError, Place, Source, hex, pretty};
use flushlab_settings::{Condition, Provenance, SettingError};
use sha2::{Digest, Sha256};

use crate::check::Check;
use crate::definition::{Experiment, Profile, unfitted};
use crate::evidence::Evidence;
use crate::input::{Assignment, FileKind, Files, Machines, Vocabulary};
use crate::limits;
use crate::options::{Overrides, Request};
use crate::points::scripts::overlap;
use crate::points::{IdleReport, Points, drop_ablations, expand};
use crate::sharing::Sharing;

/// Keys that say how a point is run, not what it is.
const MANNER: [&str; 4] = ["run.budget", "run.precision", "run.shrink", "run.verify"];

/// An experiment that has been read and checked, with the flags applied.
#[derive(Debug)]
pub struct Study {
    pub experiment: Experiment,
    pub request: Request,
    /// The text of every file that was read.
    pub inputs: BTreeMap<String, String>,
    /// The names of those that are scripts or set-ups.
    pub scripts: BTreeSet<String>,
    /// The experiment's own points, without the flags. Claims and published rows are about these.
    pub whole: Points,
    /// The points to run.
    pub points: Points,
    /// The points that a simulation would run without `--only`. They take part in the choice of the
    /// shrink, so that leaving a point out changes no other.
    pub unfiltered: Option<Points>,
    /// For each point to run, the one of `whole` with the same settings.
    pub own: Vec<Option<usize>>,
    pub evidence: Evidence,
    pub sharing: Sharing,
    /// One for each claim.
    pub checks: Vec<Check>,
    /// When each key applies that has a fitted value at some point.
    fitted_keys: BTreeMap<String, Condition>,
    /// Which ablations real hardware cannot carry out.
    ablation_notes: Vec<String>,
    /// The keys that are set and have no effect.
    pub(crate) idle: IdleReport,
    /// Printed, but not recorded: which keys only another platform obeys, and how this run differs
    /// from the `results.json` that it reruns.
    pub reminders: Vec<String>,
}

impl Study {
    pub(crate) fn load(
        mut request: Request,
        mut files: Files<'_>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, InputError> {
        let file = files.open(FileKind::Experiment, &request.experiment, &Place::Nowhere)?;
        let mut experiment = Experiment::read(&file, &mut files, vocabulary)?;
        let unused_fits = if request.unfitted { experiment.take_fitted() } else { Vec::new() };
        request.quick |= experiment.flags.quick;
        let mut overrides = request.overrides(&experiment.names(vocabulary))?;
        files.fill(overrides.set.iter_mut().flat_map(|axis| &mut axis.values))?;
        let mut inherited = experiment.flags.set.clone();
        inherited.retain(|own| overrides.set.iter().all(|flag| !overlap(&own.key, &flag.key)));
        overrides.set.splice(..0, inherited);
        let scripts = std::mem::take(&mut files.scripts);
        let mut machines = Machines::new(files, vocabulary);
        machines.unfitted = request.unfitted;
        let without_flags = Overrides { on: request.on, ..Overrides::default() };
        let whole = expand(&experiment, &without_flags, &mut machines, vocabulary)?;
        let mut points = expand(&experiment, &overrides, &mut machines, vocabulary)?;
        let idle = IdleReport::new(
            (&experiment, &overrides),
            (&points, request.on),
            &mut machines,
            vocabulary,
        )?;
        let is_filtered = request.on == Source::Sim && !overrides.only.0.is_empty();
        let without_only = Overrides { only: Default::default(), ..overrides };
        let unfiltered = is_filtered
            .then(|| expand(&experiment, &without_only, &mut machines, vocabulary).ok())
            .flatten();
        let ablation_notes = match request.on {
            Source::Sim => Vec::new(),
            _ => drop_ablations(&experiment, &mut points)?,
        };
        let runs: u64 = points.list.iter().map(|point| point.repeats()).sum();
        if runs > limits::RUNS as u64 {
            let cause =
                format!("points times repeats is {runs}, and the limit is {}", limits::RUNS);
            return Err(experiment.place.error(cause));
        }
        experiment.fits.extend(unused_fits);
        let evidence = Evidence::gather(&experiment, &whole)?;
        let checks = experiment.claims.iter().map(|claim| Check::new(claim, &whole, &evidence));
        let checks = checks.collect::<Result<_, _>>()?;
        if let Some(figure) =
            experiment.figures.iter().find(|f| whole.select(&f.selector).is_empty())
        {
            return Err(figure.place.error("this figure selects no point"));
        }
        let own = own_points(&experiment, &whole, &points, request.quick);
        let settings = points.list.iter().flat_map(|point| &point.assignments);
        let fitted = settings.filter(|setting| setting.provenance == Provenance::Fitted);
        let fitted_keys = (BTreeSet::from_iter(fitted.map(|setting| &setting.key)).into_iter())
            .filter_map(|key| Some((key.clone(), vocabulary.find(key)?.condition().clone())))
            .collect();
        let inputs = machines.files.into_record();
        let study = Self {
            experiment,
            request,
            inputs,
            scripts,
            whole,
            points,
            unfiltered,
            own,
            evidence,
            sharing: Default::default(),
            checks,
            fitted_keys,
            ablation_notes,
            reminders: idle.reminders(),
            idle,
        };
        Ok(study.narrowed())
    }

    /// The bundled name, or the file's without folder and extension.
    pub fn name(&self) -> &str {
        &self.experiment.name
    }

    /// Where it is to run.
    pub fn source(&self) -> Source {
        self.request.on
    }

    /// Whether it is a bundled experiment, simulated without any flag.
    pub fn is_as_bundled(&self) -> bool {
        self.request == Request::new(self.name())
            && self.inputs.contains_key(&format!("{BUNDLED}{}.toml", self.name()))
    }

    /// The experiment's own point for one that is simulated with its settings.
    pub fn comparable(&self, point: usize) -> Option<usize> {
        self.own[point].filter(|_| self.source() == Source::Sim)
    }

    /// The fitted constants that have an effect at a point.
    pub fn fitted_at(&self, point: usize) -> impl Iterator<Item = &Assignment> {
        let point = &self.points.list[point];
        let value_of = |key: &str| point.get(key).map(|setting| &setting.value);
        // On real hardware the machine is the host.
        let is_modelled =
            move |key: &str| self.source() == Source::Sim || !key.starts_with("hardware.");
        let keys = self.fitted_keys.iter().filter(move |(key, _)| is_modelled(key));
        let applying = keys.filter(move |(_, when)| when.holds(self.source().name(), &value_of));
        let settings = applying.filter_map(|(key, _)| point.get(key)).map(|setting| &**setting);
        settings.filter(|setting| setting.provenance == Provenance::Fitted)
    }

    /// The published wait profile that applies to a point.
    pub fn profile(&self, point: usize) -> Option<&Profile> {
        self.evidence.profiles[self.comparable(point)?].as_ref()
    }

    /// Traces a refused key back to where it was set.
    pub fn blame(&self, points: &Points, index: usize, error: &SettingError) -> InputError {
        let mut point = format!("at the point {}", points.describe(index));
        if points.list[index].ablation.is_some() && self.source() != Source::Sim {
            point += ", which --only ablation=none leaves out";
        }
        match points.list[index].get(&error.key) {
            Some(default) if matches!(default.place, Place::Nowhere) => {
                let help =
                    format!("{point}, where {} has its default, {}", error.key, default.value);
                self.experiment.place.error(error.to_string()).with_help(help)
            }
            Some(assignment) => assignment.place.error(error.to_string()).with_help(point),
            None => self.experiment.place.error(error.to_string()).with_help(point),
        }
    }

    /// A hash of the inputs and the flags.
    pub fn identity(&self) -> String {
        let Self { request, inputs, .. } = self.shareable();
        hex(&Sha256::digest(pretty(&(request, inputs))))
    }

    /// Numbers the places of the sweep, in order.
    pub fn places(&self) -> BTreeMap<(&str, &[usize]), usize> {
        let mut places = BTreeMap::new();
        for point in &self.points.list {
            let next = places.len();
            places.entry(point.place()).or_insert(next);
        }
        places
    }

    /// What a reader must know about the flags' effect on the experiment.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = self.evidence.notes.clone();
        caveats.extend(self.request.unfitted.then(|| unfitted::CAVEAT.to_owned()));
        let empty = self.inputs.iter().filter(|(_, text)| text.trim().is_empty());
        caveats.extend(empty.map(|(name, _)| format!("{name} is empty, so it sets nothing.")));
        let is_judged =
            !(self.experiment.published.is_empty() && self.experiment.claims.is_empty());
        let foreign = self.own.iter().filter(|own| own.is_none()).count();
        if self.request.quick {
            caveats.push(
                "This is a quick run: a small part, run briefly. Its numbers are rough, \
                 and no claim is judged."
                    .to_owned(),
            );
            let changed = self.experiment.quick.settings.iter().flatten();
            let changed = changed.filter(|setting| {
                !self.experiment.published.is_empty() && !setting.key.starts_with("run.")
            });
            caveats.extend(changed.map(|setting| {
                format!(
                    "Unlike the published runs, a quick one has {} = {}.",
                    setting.key, setting.value
                )
            }));
        } else if is_judged && self.request.on != Source::Sim {
            caveats.push(
                "These numbers were measured on this host, not on the experiment's machine. \
                 Published figures do not apply, and only claims made for real hardware are judged."
                    .to_owned(),
            );
        } else if is_judged && foreign > 0 {
            caveats.push(format!(
                "--set or --machine changes the set-up of {foreign} of {} points. \
                 Published figures and claims do not apply to those.",
                self.own.len()
            ));
        }
        let mut own = BTreeSet::new();
        if is_judged && self.own.iter().flatten().any(|point| !own.insert(point)) {
            caveats.push("Where a point is run in several ways, claims use the first.".to_owned());
        }
        caveats.extend(self.idle.caveats());
        caveats.extend(self.ablation_notes.iter().cloned());
        let variants = self.experiment.variants.iter().flat_map(|variant| &variant.settings);
        let mut levelled: Vec<_> = variants.map(|setting| &setting.key).collect();
        levelled.retain(|key| self.points.axes.contains(key) && self.experiment.variants.len() > 1);
        levelled.sort();
        levelled.dedup();
        caveats.extend(levelled.iter().map(|key| {
            format!(
                "The command line overrides {key} in every variant, so they no longer differ in it."
            )
        }));
        let cases = self.experiment.cases.iter().flat_map(|case| &case.settings);
        let mut levelled = BTreeSet::from_iter(cases.map(|setting| &setting.key));
        levelled.retain(|key| self.points.axes.contains(key) && self.experiment.cases.len() > 1);
        caveats.extend(levelled.iter().map(|key| {
            format!("[sweep] or a flag overrides {key} in every case, so they do not differ in it.")
        }));
        caveats
    }
}

/// For each point to run, the experiment's own that it stands for.
fn own_points(
    experiment: &Experiment,
    whole: &Points,
    points: &Points,
    quick: bool,
) -> Vec<Option<usize>> {
    let mut manner = MANNER.to_vec();
    if quick {
        manner.extend(experiment.quick.settings.iter().flatten().map(|setting| &setting.key[..]));
    }
    // A key that the experiment compares is part of what a point is.
    let by_variants = || experiment.variants.iter().flat_map(|variant| &variant.settings);
    manner.retain(|key| {
        whole.axes.iter().all(|axis| axis != key) && by_variants().all(|s| s.key != *key)
    });
    let fingerprints = whole.list.iter().map(|point| point.fingerprint_without(&manner));
    let by_settings: BTreeMap<_, _> = fingerprints.zip(0..).collect();
    points.list.iter().map(|p| by_settings.get(&p.fingerprint_without(&manner)).copied()).collect()
}
