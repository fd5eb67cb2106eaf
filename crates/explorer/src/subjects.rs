//! What a reader can choose, and the only files that a set-up may use.

use std::collections::BTreeMap;

use flushlab_experiment::{self as experiment, Bundled, Library};
use flushlab_measure::{BUNDLED, InputError, Place};

use crate::Options;
use crate::lessons::{self, Lesson};
use crate::setup::{Kind, Setup};

pub(crate) struct Subjects {
    pub lessons: Vec<Lesson>,
    pub bundled: Vec<Bundled>,
    pub files: Vec<OwnFile>,
    /// The paths of the user's machine files.
    pub machines: Vec<String>,
}

/// An experiment file that the command line names.
pub(crate) struct OwnFile {
    pub name: String,
    pub title: String,
    path: String,
}

/// An experiment with every file that it may use besides the bundled ones.
pub(crate) struct Source {
    /// What `flushlab run` would be given.
    pub reference: String,
    /// The texts, by name.
    pub inputs: BTreeMap<String, String>,
}

impl Subjects {
    pub(crate) fn new(library: &Library, options: &Options) -> Result<Self, InputError> {
        let mut files: Vec<OwnFile> = Vec::new();
        for path in &options.experiments {
            if path.to_ascii_lowercase().ends_with(".json") {
                let error =
                    InputError::new(path, "the explorer opens experiment files, not results");
                return Err(error.with_help("`flushlab plot` draws saved results"));
            }
            let read = library.study(path, &experiment::Options::default())?.experiment;
            if let Some(twin) = files.iter().find(|file| file.name == read.name) {
                let cause = format!("{} is called `{}` too", twin.path, read.name);
                return Err(InputError::new(path, cause).with_help("rename one of the two"));
            }
            files.push(OwnFile { name: read.name, title: read.title, path: path.clone() });
        }
        let machines = options.machines.clone();
        let subjects = Self { lessons: lessons::all(), bundled: library.list()?, files, machines };
        subjects.machine_files(library)?;
        Ok(subjects)
    }

    /// The user's files are read afresh, so that a reload shows an edit.
    pub(crate) fn source(&self, library: &Library, setup: &Setup) -> Result<Source, InputError> {
        let (name, mut inputs) = (&setup.name, self.machine_files(library)?);
        let unknown =
            |what: &str| Place::Nowhere.error(format!("there is no {what} called `{name}`"));
        let (reference, file) = match setup.kind {
            Kind::Lesson => {
                let lesson = self.lesson(name).ok_or_else(|| unknown("lesson"))?;
                let file = format!("{name}.toml");
                inputs.insert(file.clone(), lesson.experiment.clone());
                (file.clone(), file)
            }
            Kind::Experiment => {
                let mut all = self.bundled_of("experiment");
                all.find(|file| file.name == *name).ok_or_else(|| unknown("bundled experiment"))?;
                (name.clone(), format!("{BUNDLED}{name}.toml"))
            }
            Kind::File => {
                let file = self.files.iter().find(|file| file.name == *name);
                let help = "name it on the command line: flushlab serve FILE";
                let path = &file.ok_or_else(|| unknown("file").with_help(help))?.path;
                let study = library.study(path, &experiment::Options::default())?;
                inputs.extend(study.inputs);
                (path.clone(), study.experiment.file.name.clone())
            }
            Kind::Opened => {
                let file = format!("{}.toml", name.replace(['/', '\\'], "-").trim());
                inputs.insert(file.clone(), String::new());
                (file.clone(), file)
            }
        };
        inputs.extend(setup.text.clone().map(|text| (file, text)));
        Ok(Source { reference, inputs })
    }

    pub(crate) fn lesson(&self, name: &str) -> Option<&Lesson> {
        self.lessons.iter().find(|lesson| lesson.name == name)
    }

    /// `kind` is a noun of [`Bundled::kind`].
    pub(crate) fn bundled_of(&self, kind: &str) -> impl Iterator<Item = &Bundled> {
        self.bundled.iter().filter(move |file| file.kind == kind)
    }

    /// The user's machine files, with those that they name.
    fn machine_files(&self, library: &Library) -> Result<BTreeMap<String, String>, InputError> {
        const BLANK: &str = "(no experiment)";
        let mut inputs = BTreeMap::new();
        for machine in &self.machines {
            let options =
                experiment::Options { machine: Some(machine.clone()), ..Default::default() };
            inputs.extend(library.study_of_text(BLANK, "", &options)?.inputs);
        }
        inputs.remove(BLANK);
        Ok(inputs)
    }
}
