//! The lessons of `lessons/`, from which the notebooks are made too.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize, Serializer};

use crate::setup::Changes;

/// A link to the repository's `lessons/`, which `cargo package` follows.
static LESSONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/lessons");
const GLOSSARY: &str = "glossary";

/// A lesson's file. The page gets it with its Markdown as HTML.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lesson {
    /// The file's name, without its number.
    #[serde(skip_deserializing)]
    pub name: String,
    pub title: String,
    summary: String,
    minutes: u32,
    terms: Vec<String>,
    introduction: Markdown,
    #[serde(skip_serializing)]
    pub experiment: String,
    why: Markdown,
    prediction: Prediction,
    pub controls: Vec<Control>,
    pub exercises: Vec<Exercise>,
    #[serde(default)]
    commands: Vec<Command>,
    /// The notebooks hold the results to these.
    #[serde(rename = "checks", skip_serializing)]
    _checks: IgnoredAny,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Prediction {
    question: Markdown,
    choices: Vec<String>,
    /// Counted from 1.
    answer: usize,
}

/// A key that is worth changing.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Control {
    pub key: String,
    /// The first is the experiment's own.
    pub values: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exercise {
    question: Markdown,
    pub set: Changes,
    solution: Markdown,
    #[serde(rename = "checks", skip_serializing)]
    _checks: IgnoredAny,
}

/// Something to try on the command line.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Command {
    text: Markdown,
    run: String,
    #[serde(default)]
    status: u8,
}

/// It is read as Markdown, and written as HTML. Only bundled text may be one, since tags pass through.
#[derive(Debug, Deserialize)]
pub(crate) struct Markdown(String);

impl Serialize for Markdown {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&self.0));
        to.serialize_str(&html)
    }
}

/// In the order of their numbers.
pub(crate) fn all() -> Vec<Lesson> {
    let stems = LESSONS.files().filter_map(|file| file.path().to_str()?.strip_suffix(".toml"));
    let lesson =
        |stem: &str| Some(Lesson { name: stem.split_once('-')?.1.to_owned(), ..read(stem) });
    stems.filter_map(lesson).collect()
}

/// What each term means.
pub(crate) fn glossary() -> BTreeMap<String, Markdown> {
    read(GLOSSARY)
}

fn read<T: DeserializeOwned>(stem: &str) -> T {
    let file = LESSONS.get_file(format!("{stem}.toml"));
    let text = file.and_then(|file| file.contents_utf8()).expect("it is bundled");
    toml::from_str(text).unwrap_or_else(|error| panic!("lessons/{stem}.toml: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lesson_has_its_parts() {
        let (lessons, glossary) = (all(), glossary());
        assert_eq!(lessons.len() + 1, LESSONS.files().count());
        for Lesson { name, terms, prediction, controls, exercises, .. } in lessons {
            assert!((1..=prediction.choices.len()).contains(&prediction.answer), "{name}");
            assert!(terms.iter().all(|term| glossary.contains_key(term)), "{name}");
            assert!(!exercises.is_empty(), "{name}");
            assert!(
                !controls.is_empty() && controls.iter().all(|it| it.values.len() > 1),
                "{name}"
            );
        }
    }
}
