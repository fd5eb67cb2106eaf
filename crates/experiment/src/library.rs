//! The way in: the keys, metrics and bundled files that experiments are read against.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flushlab_measure::{BUNDLED, InputError, InputFile, Place, same_name};
use flushlab_settings::Key;

use crate::input::{Fields, FileKind, Files, Node, Vocabulary, parameters};
use crate::options::{Options, Request};
use crate::rerun::Recorded;
use crate::sharing::Locations;
use crate::study::Study;

/// Reads experiments.
#[derive(Debug)]
pub struct Library {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) bundled: BTreeMap<String, String>,
}

/// A file that is built into the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundled {
    /// `experiment`, `machine`, `processor`, `device` or `published table`.
    pub kind: &'static str,
    /// What files and commands call it.
    pub name: String,
    /// Its `title`.
    pub title: String,
    /// Whether `reproduce` runs it by default.
    pub headline: bool,
    /// The file itself.
    pub text: String,
}

impl Library {
    /// `keys` and `metrics` are those of every target; `machine`, `hardware.cpu.model` and
    /// `run.repeats` are added. `bundled` holds texts by path, such as `machines/skylake-2s.toml`.
    pub fn new(keys: Vec<Key>, metrics: Vec<String>, bundled: BTreeMap<String, String>) -> Self {
        Self { vocabulary: Vocabulary::new(keys, metrics), bundled }
    }

    /// Reads a bundled experiment, an experiment file, or a `results.json` to run again.
    pub fn study(&self, reference: &str, options: &Options) -> Result<Study, InputError> {
        let path = Path::new(reference);
        let inside = path.join("results.json");
        if inside.is_file() && self.find(reference).is_err() {
            let error = InputError::new(reference, "this is a folder");
            return Err(error.with_help(format!("to run it again, name {}", inside.display())));
        }
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            let files = Files::new(&self.bundled, BTreeMap::new());
            let request = Request::new(reference).with(options);
            let study = Study::load(request, files, &self.vocabulary)?;
            study.idle.check(None)?;
            return self.with_twin(study, Locations::default());
        }
        let recorded = Recorded::read(path)?;
        let mut inputs = recorded.inputs.clone();
        // A file that a new flag names is meant as it is now.
        let scripts = self.files_named_by(&options.set);
        inputs.retain(|name, _| Some(name) != options.machine.as_ref() && !scripts.contains(name));
        let study = self.reload(recorded.request.clone().with(options), inputs)?;
        let locations = recorded.locations.clone().unwrap_or_else(|| Locations::beside(path));
        let mut study = self.with_twin(study, locations)?;
        if *options == Options::default() {
            study.reminders.extend(recorded.drift(&study));
        } else if study.idle.refuses() {
            let earlier = self.reload(recorded.request.clone(), recorded.inputs.clone())?;
            study.idle.check(Some(&earlier.idle))?;
        }
        Ok(study)
    }

    /// Reads an experiment that is not yet in the file `name`.
    pub fn study_of_text(
        &self,
        name: &str,
        text: &str,
        options: &Options,
    ) -> Result<Study, InputError> {
        let inputs = [(name.to_owned(), text.to_owned())].into();
        let study = self.reload(Request::new(name).with(options), inputs)?;
        study.idle.check(None)?;
        self.with_twin(study, Locations::default())
    }

    /// Reads an experiment from `inputs` and the bundled files alone, whatever it or a flag names.
    pub fn sealed_study(
        &self,
        name: &str,
        inputs: BTreeMap<String, String>,
        options: &Options,
    ) -> Result<Study, InputError> {
        let files = Files::new(&self.bundled, inputs).sealed();
        let study = Study::load(Request::new(name).with(options), files, &self.vocabulary)?;
        study.idle.check(None)?;
        Ok(study)
    }

    /// The study that a request gives with these files. Its keys without effect are only noted.
    pub fn reload(
        &self,
        request: Request,
        inputs: BTreeMap<String, String>,
    ) -> Result<Study, InputError> {
        Study::load(request, Files::new(&self.bundled, inputs), &self.vocabulary)
    }

    /// The keys whose names start with `prefix`, sorted.
    pub fn keys(&self, prefix: &str) -> Result<Vec<&Key>, InputError> {
        let (all, prefix) = (self.vocabulary.keys(), prefix.trim().to_ascii_lowercase());
        let keys: Vec<_> = all.iter().filter(|key| key.name().starts_with(&prefix)).collect();
        if keys.is_empty() {
            let sections = all.iter().filter_map(|key| Some(key.name().rsplit_once('.')?.0));
            let error = Place::Nowhere.error(format!("no key starts with `{prefix}`"));
            if let Some(advice) = parameters::advice(&prefix) {
                return Err(error.with_help(advice));
            }
            return Err(error.suggesting(&prefix, sections.chain(all.iter().map(Key::name))));
        }
        Ok(keys)
    }

    /// The name of every metric, sorted.
    pub fn metrics(&self) -> &[String] {
        self.vocabulary.metrics()
    }

    /// Every bundled file, by kind and name.
    pub fn list(&self) -> Result<Vec<Bundled>, InputError> {
        let mut files = Files::new(&self.bundled, BTreeMap::new());
        let mut list = Vec::new();
        for kind in FileKind::ALL {
            for name in files.names(kind) {
                let file = files.open(kind, &name, &Place::Nowhere)?;
                let document = Node::parse(&file)?;
                let fields = Fields::open(&document)?;
                let title = fields.prose("title")?.unwrap_or_default();
                let headline = fields.read("headline", Node::boolean)?.unwrap_or(false);
                list.push(Bundled {
                    kind: kind.noun(),
                    name,
                    title,
                    headline,
                    text: file.text.clone(),
                });
            }
        }
        Ok(list)
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The experiment file that a bundled name or a path stands for.
    pub fn open_experiment(&self, reference: &str) -> Result<Arc<InputFile>, InputError> {
        Files::new(&self.bundled, BTreeMap::new()).open(
            FileKind::Experiment,
            reference,
            &Place::Nowhere,
        )
    }

    /// The bundled scripts and set-ups that an experiment names, by their paths from it.
    pub fn scripts_of(&self, experiment: &str) -> Result<BTreeMap<String, String>, InputError> {
        let Study { mut inputs, scripts, .. } = self.reload(Request::new(experiment), [].into())?;
        let bundled =
            |name: &String| Some((name.strip_prefix(BUNDLED)?.into(), inputs.remove(name)?));
        Ok(scripts.iter().filter_map(bundled).collect())
    }

    /// The bundled file of this name.
    pub fn find(&self, name: &str) -> Result<Bundled, InputError> {
        let list = self.list()?;
        list.iter().find(|file| same_name(&file.name, name)).cloned().ok_or_else(|| {
            let error = Place::Nowhere.error(format!("nothing bundled is called `{name}`"));
            let error = error.with_help("`flushlab list` names everything");
            error.suggesting(name, list.iter().map(|file| &file.name))
        })
    }
}
