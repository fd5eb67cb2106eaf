//! An experiment file, read and checked as far as it can be without expanding its points.

mod answer;
mod claim;
pub mod corpus;
mod figure;
mod fit;
mod profile;
mod published;
mod recorded;
mod selector;
mod sweep;
pub(crate) mod unfitted;

use std::sync::Arc;

pub use answer::{Answer, Quoted};
pub(crate) use claim::Rows;
pub use claim::{Claim, Measure, Reference, Summary};
pub use figure::{FigureKind, FigureSpec, Size};
pub use fit::Fit;
use flushlab_measure::{InputError, InputFile, Place, metrics, same_name};
pub use profile::Profile;
pub(crate) use published::Published;
pub(crate) use selector::Selector;
pub use selector::{Dimension, NO_ABLATION};
pub(crate) use sweep::{Ablation, Axis, Flags, Group, Quick};

use crate::input::{Assignment, Fields, Files, MACHINE, Node, Vocabulary};
use crate::limits;

/// What each table of a file may hold, for its schema.
pub(crate) mod fields {
    pub(crate) use super::FIELDS as EXPERIMENT;
    pub(crate) use super::claim::{
        FIELDS as CLAIM, MEASURES, REFERENCES, ROWS, SOURCES, SUMMARIES,
    };
    pub(crate) use super::figure::{FIELDS as FIGURE, KINDS};
    pub(crate) use super::fit::FIELDS as FIT;
    pub(crate) use super::published::TABLE_FIELDS as TABLE;
    pub(crate) use super::sweep::{
        ABLATION_FIELDS as ABLATION, FLAG_FIELDS as FLAGS, QUICK_FIELDS as QUICK,
    };
}

pub(crate) const FIELDS: &[&str] = &[
    "title",
    "question",
    "answer",
    "main_figure",
    "assumptions",
    "headline",
    "machine",
    "baseline",
    "metrics",
    "wait_events",
    "base",
    "cases",
    "sweep",
    "variants",
    "exclude",
    "ablations",
    "quick",
    "flags",
    "published",
    "fit",
    "claims",
    "figures",
];

#[derive(Debug)]
pub struct Experiment {
    pub name: String,
    pub file: Arc<InputFile>,
    pub place: Place,
    pub title: String,
    pub question: String,
    pub answer: Option<Answer>,
    /// The name of the figure that opens its report, if not simply the first.
    pub main_figure: Option<String>,
    pub assumptions: Vec<String>,
    /// Whether `reproduce` runs it by default, and a report puts it first.
    pub is_headline: bool,
    pub baseline: String,
    /// What the printed tables show.
    pub metrics: Vec<String>,
    pub base: Vec<Arc<Assignment>>,
    /// Never empty: without cases there is one with no name.
    pub cases: Vec<Group>,
    pub sweep: Vec<Axis>,
    /// Never empty: without variants there is one called `default`.
    pub variants: Vec<Group>,
    pub exclude: Vec<Selector>,
    pub ablations: Vec<Ablation>,
    pub quick: Quick,
    pub flags: Flags,
    pub published: Vec<Published>,
    pub fits: Vec<Fit>,
    pub claims: Vec<Claim>,
    pub figures: Vec<FigureSpec>,
}

/// What selectors may name.
#[derive(Clone)]
pub struct Names<'a> {
    pub vocabulary: &'a Vocabulary,
    pub variants: Vec<String>,
    pub cases: Vec<String>,
    pub ablations: Vec<String>,
    pub baseline: String,
    /// Whether an unknown name just selects nothing, as in a table that several experiments share.
    pub lenient: bool,
}

impl Experiment {
    pub(crate) fn read(
        file: &Arc<InputFile>,
        files: &mut Files<'_>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, InputError> {
        let document = Node::parse(file)?;
        refuse_stray_settings(&document, vocabulary)?;
        let fields = document.fields("an experiment file", FIELDS)?;
        let declared = list(fields, "wait_events", |node| Ok(node.clone()))?;
        let vocabulary = &vocabulary.with_wait_events(&declared)?;
        let mut experiment = Self::read_points(file, fields, vocabulary)?;
        let mut names = experiment.names(vocabulary);
        if let Some(node) = fields.get("baseline") {
            let text = node.text()?;
            let known = names.variants.iter().find(|name| same_name(name, text));
            let unknown = || node.place.error(format!("there is no variant `{text}`"));
            names.baseline =
                known.ok_or_else(|| unknown().suggesting(text, &names.variants))?.into();
            experiment.baseline = names.baseline.clone();
        }
        experiment.exclude = list(fields, "exclude", |node| sweep::exclusion(node, &names))?;
        experiment.ablations = Ablation::read_all(fields.get("ablations"), &names)?;
        let names = experiment.names(vocabulary);
        experiment.quick = Quick::read(fields.get("quick"), &names)?;
        experiment.published = list(fields, "published", |n| Published::read(n, files, &names))?;
        experiment.fits = list(fields, "fit", |node| Fit::read(node, &experiment.name, &names))?;
        experiment.claims = list(fields, "claims", |node| Claim::read(node, &names))?;
        experiment.figures = list(fields, "figures", |node| FigureSpec::read(node, &names))?;
        refuse_twins("claim", experiment.claims.iter().map(|c| (&c.id[..], &c.place)))?;
        refuse_twins("figure", experiment.figures.iter().map(|f| (&f.name[..], &f.place)))?;
        experiment.answer = fields.read("answer", |node| Answer::read(node, &experiment.claims))?;
        experiment.main_figure =
            fields.read("main_figure", |node| figure::named(node, &experiment.figures))?;
        sweep::check(&experiment)?;
        files.fill(experiment.settings_mut())?;
        fit::check(&experiment)?;
        Ok(experiment)
    }

    /// Reads what needs no selector.
    fn read_points(
        file: &Arc<InputFile>,
        fields: Fields<'_>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, InputError> {
        let mut base =
            fields.read("base", |node| vocabulary.assignments(node))?.unwrap_or_default();
        if let Some(node) = fields.get(MACHINE) {
            if let Some(twin) = base.iter().find(|assignment| assignment.key == MACHINE) {
                return Err(twin.place.error("`machine` is also set at the top of the file"));
            }
            base.push(Arc::new(Vocabulary::assign(vocabulary.key(MACHINE, &node.place)?, node)?));
        }
        let mut metrics = list(fields, "metrics", |node| vocabulary.metric(node))?;
        if metrics.is_empty() {
            metrics = vec![metrics::DEFAULT.to_owned(), "latency_mean_ms".to_owned()];
        }
        let paragraph = |node: &Node| Ok(Vec::from_iter(node.text()?.split_whitespace()).join(" "));
        let variants = Group::read_all(fields.get("variants"), "variant", "default", vocabulary)?;
        Ok(Self {
            name: file.stem(),
            file: file.clone(),
            place: fields.place.clone(),
            title: fields.prose("title")?.unwrap_or_else(|| file.stem()),
            question: fields.prose("question")?.unwrap_or_default(),
            answer: None,
            main_figure: None,
            assumptions: list(fields, "assumptions", paragraph)?,
            is_headline: fields.read("headline", Node::boolean)?.unwrap_or(false),
            baseline: variants[0].name.clone(),
            metrics,
            base,
            cases: Group::read_all(fields.get("cases"), "case", "", vocabulary)?,
            sweep: fields.read("sweep", |n| Axis::read_all(n, vocabulary))?.unwrap_or_default(),
            variants,
            exclude: Vec::new(),
            ablations: Vec::new(),
            quick: Quick::default(),
            flags: fields.read("flags", |node| Flags::read(node, vocabulary))?.unwrap_or_default(),
            published: Vec::new(),
            fits: Vec::new(),
            claims: Vec::new(),
            figures: Vec::new(),
        })
    }

    fn settings_mut(&mut self) -> impl Iterator<Item = &mut Arc<Assignment>> {
        let ablations = self.ablations.iter_mut().map(|ablation| &mut ablation.group);
        let groups = self.cases.iter_mut().chain(&mut self.variants).chain(ablations);
        let axes = self.sweep.iter_mut().chain(&mut self.flags.set);
        (self.base.iter_mut())
            .chain(groups.flat_map(|group| &mut group.settings))
            .chain(axes.flat_map(|axis| &mut axis.values))
            .chain(self.quick.settings.iter_mut().flatten())
    }

    pub(crate) fn names<'a>(&self, vocabulary: &'a Vocabulary) -> Names<'a> {
        let names = |groups: &[Group]| {
            groups.iter().map(|group| group.name.clone()).filter(|name| !name.is_empty()).collect()
        };
        let ablations = self.ablations.iter().map(|ablation| ablation.group.name.clone());
        Names {
            vocabulary,
            variants: names(&self.variants),
            cases: names(&self.cases),
            ablations: ablations.chain([NO_ABLATION.to_owned()]).collect(),
            baseline: self.baseline.clone(),
            lenient: false,
        }
    }

    /// Every metric that its tables, fits, claims and figures name.
    pub(crate) fn named_metrics(&self) -> impl Iterator<Item = &String> {
        (self.metrics.iter())
            .chain(self.fits.iter().flat_map(|fit| &fit.metrics))
            .chain(self.claims.iter().map(|claim| &claim.metric))
            .chain(self.figures.iter().flat_map(|figure| &figure.metrics))
    }

    /// What people read for a variant, a case or an ablation.
    pub fn label<'a>(&'a self, dimension: &Dimension, name: &'a str) -> &'a str {
        let named = |group: &&Group| group.name == name;
        let group = match dimension {
            Dimension::Variant => self.variants.iter().find(named),
            Dimension::Case => self.cases.iter().find(named),
            Dimension::Ablation => self.ablations.iter().map(|a| &a.group).find(named),
            Dimension::Key(_) => None,
        };
        group.map_or(name, |group| &group.label)
    }
}

fn list<T>(
    fields: Fields<'_>,
    name: &str,
    read: impl FnMut(&Node) -> Result<T, InputError>,
) -> Result<Vec<T>, InputError> {
    let items = fields.items(name);
    if let Some(extra) = items.get(limits::ITEMS) {
        return Err(extra.place.error(format!("`{name}` passes the limit of {}", limits::ITEMS)));
    }
    items.iter().map(read).collect()
}

pub fn refuse_twins<'a>(
    what: &str,
    named: impl Iterator<Item = (&'a str, &'a Place)>,
) -> Result<(), InputError> {
    let mut seen = std::collections::BTreeSet::new();
    for (name, place) in named {
        if !seen.insert(name.to_ascii_lowercase().replace('_', "-")) {
            return Err(place.error(format!("another {what} is called `{name}` too")));
        }
    }
    Ok(())
}

/// Catches `workload.clients = 8` or `[workload]` outside any section that takes settings.
fn refuse_stray_settings(document: &Node, vocabulary: &Vocabulary) -> Result<(), InputError> {
    let section = |name: &str| name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_setting = |name: &str| {
        !FIELDS.iter().any(|field| same_name(field, name))
            && vocabulary.keys().iter().any(|key| section(key.name()) == section(name))
    };
    match document.entries()?.iter().find(|entry| is_setting(&entry.name)) {
        Some(entry) => Err((entry.place.error(format!("`{}` cannot stand here", entry.name)))
            .with_help("settings go under [base], [sweep], [cases.NAME] or [variants.NAME]")),
        None => Ok(()),
    }
}
