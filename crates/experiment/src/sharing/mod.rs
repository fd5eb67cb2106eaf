//! People publish result files, so those hold no absolute path.
//!
//! A study runs with the paths that the user gave, and its errors name those. If any is absolute,
//! the study is read a second time, from copies of its files and flags with [short paths](ShortPaths).
//! Results are made from that twin, so no table, label or file name can miss the change, and the
//! copies that they record are known to load.

mod locations;

use std::collections::BTreeSet;
use std::sync::Arc;

use flushlab_measure::{BUNDLED, ELIDED, InputError, Place, ShortPaths};
use flushlab_settings::Value;
pub use locations::{EARLIER, Locations};

use crate::input::{Assignment, Files};
use crate::library::Library;
use crate::options::Request;
use crate::study::Study;

/// What a study's results are made from.
#[derive(Debug, Default)]
pub struct Sharing {
    pub paths: ShortPaths,
    pub locations: Locations,
    /// `None` if the study itself has no path to hide.
    pub twin: Option<Box<Study>>,
}

impl Library {
    /// Gives a study its twin. `locations` are those of the short paths that it has already.
    pub fn with_twin(
        &self,
        mut study: Study,
        mut locations: Locations,
    ) -> Result<Study, InputError> {
        let values = study.text_values();
        let flags = Vec::from_iter(study.request.texts());
        let own = study.inputs.iter().filter(|(name, _)| !name.starts_with(BUNDLED));
        let files = Vec::from_iter(own.clone().map(|(name, _)| &name[..]));
        // What looks like a path in SQL may be data, and a rerun must send the same bytes.
        let is_verbatim = |name: &String| name.starts_with(BUNDLED) || study.scripts.contains(name);
        let texts = own.filter(|(name, _)| !is_verbatim(name)).map(|(_, text)| &text[..]);
        let texts = Vec::from_iter(texts);
        let mut paths = ShortPaths::new(&files, &values, &[&texts[..], &flags].concat());
        if paths.pairs().next().is_none() && !values.iter().any(|value| value.contains(ELIDED)) {
            study.sharing.locations = locations;
            return Ok(study);
        }
        // A path in a comment is never needed again.
        let is_needed = |path: &str| values.iter().chain(&flags).any(|text| text.contains(path));
        let needed = paths.pairs().filter(|(path, _)| is_needed(path));
        locations.0.extend(needed.map(|(path, short)| (short.clone(), path.clone())));
        locations.0.iter().for_each(|(short, path)| paths.learn(path, short));

        let shortened = |(name, text): (&String, &String)| match is_verbatim(name) {
            true if name.starts_with(BUNDLED) => (name.clone(), text.clone()),
            true => (paths.shorten(name), text.clone()),
            false => (paths.shorten(name), paths.shorten(text)),
        };
        let files = Files::new(&self.bundled, study.inputs.iter().map(shortened).collect());
        let twin =
            Study::load(study.request.map(|text| paths.shorten(text)), files, &self.vocabulary)?;
        study.expand_values(&locations);
        study.sharing = Sharing { paths, locations, twin: Some(Box::new(twin)) };
        Ok(study)
    }
}

impl Study {
    /// The study as its results record it.
    pub fn shareable(&self) -> &Self {
        self.sharing.twin.as_deref().unwrap_or(self)
    }

    /// Gives each key that has its default the value that `recorded` has for it at that point. So the
    /// results of an earlier release keep their own defaults.
    pub fn keep_defaults<'a>(&mut self, recorded: impl Fn(usize, &str) -> Option<&'a Value>) {
        let points = self.sharing.twin.as_mut().map_or(&mut self.points, |twin| &mut twin.points);
        for (index, point) in points.list.iter_mut().enumerate() {
            for default in
                point.assignments.iter_mut().filter(|it| matches!(it.place, Place::Nowhere))
            {
                let differs = |old: &&Value| old.to_string() != default.value.to_string();
                if let Some(value) = recorded(index, &default.key).filter(differs).cloned() {
                    *default = Arc::new(Assignment { value, ..Assignment::clone(default) });
                }
            }
        }
    }

    fn text_values(&self) -> Vec<&str> {
        let points = self.whole.list.iter().chain(&self.points.list);
        let values = points.flat_map(|point| &point.assignments).map(|setting| &setting.value);
        let files = values.clone().flat_map(Value::as_files).map(|file| &file.name[..]);
        let texts = values.filter_map(Value::as_text).chain(files);
        BTreeSet::from_iter(texts.filter(|text| text.contains('/'))).into_iter().collect()
    }

    /// A target needs real paths, such as that of `postgres.bin`.
    fn expand_values(&mut self, locations: &Locations) {
        for assignment in self.points.list.iter_mut().flat_map(|point| &mut point.assignments) {
            if let Some(text) = assignment.value.as_text().filter(|text| text.contains(ELIDED)) {
                let value = Value::Text(locations.expand(text));
                *assignment = Arc::new(Assignment { value, ..Assignment::clone(assignment) });
            }
        }
    }
}

impl Request {
    /// The command of recorded results, as it would be typed in the folder that holds their files.
    pub fn relative_command(&self) -> String {
        self.map(|text| Locations::default().expand(text)).command()
    }

    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let all = |flags: &[String]| flags.iter().map(|flag| change(flag)).collect();
        Self {
            experiment: change(&self.experiment),
            machine: self.machine.as_deref().map(&change),
            set: all(&self.set),
            only: all(&self.only),
            ..self.clone()
        }
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let all = [&self.experiment].into_iter().chain(&self.machine).chain(&self.set);
        all.chain(&self.only).map(String::as_str)
    }
}
