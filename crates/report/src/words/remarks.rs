//! Warnings and notes for a caption. They are written for whoever runs the experiment, and results
//! store them as text, so their keys and their advice are found in that text.

use flushlab_measure::Record;
use flushlab_settings::Value;

use super::{noun, value_in_words};

/// How a sentence starts that only gives advice.
const ADVICE: [&str; 6] = ["Set ", "Lower ", "Raise ", "Lengthen ", "Stop ", "Allow "];

/// What notes say of flags, and the same for a reader who typed none.
const FLAGS: [(&str, &str); 5] = [
    ("--set or --machine changes", "This run changes"),
    ("With --unfitted, no", "No"),
    ("[sweep] or a flag overrides", "The sweep overrides"),
    ("only with --on ", "only on "),
    ("`", ""),
];

/// A warning without its remedy. The first sentence is always the doubt itself.
pub(crate) fn doubt(warning: &str, record: &Record) -> String {
    let is_remedy = |sentence: &&str| {
        ADVICE.iter().any(|verb| sentence.starts_with(verb))
            || sentence.contains(" --")
            || pieces(sentence).any(|piece| is_key(piece, record))
    };
    let mut sentences = warning.split_inclusive(". ");
    let kept = sentences.next().into_iter().chain(sentences.filter(|it| !is_remedy(it)));
    prose(kept.collect::<String>().trim_end(), record)
}

/// A note with words in place of the record's keys, and without flags.
pub(crate) fn prose(note: &str, record: &Record) -> String {
    let note = FLAGS.iter().fold(note.to_owned(), |note, (flag, words)| note.replace(flag, words));
    let mut text = String::new();
    for piece in pieces(&note) {
        match is_key(piece, record) {
            true if text.is_empty() || text.ends_with(". ") => {
                text += &format!("The {}", noun(piece))
            }
            true => text += &format!("the {}", noun(piece)),
            false => text += &amount(piece).map_or(piece.to_owned(), |it| value_in_words(&it)),
        }
    }
    text
}

/// All of a text, cut before and after whatever may be a key.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let is_of_key = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    text.split_inclusive(move |c| !is_of_key(c)).flat_map(move |word| {
        let name = word.trim_end_matches(|c| !is_of_key(c) || c == '.');
        [name, &word[name.len()..]]
    })
}

/// A size or a time as a setting prints it, such as `48GiB`.
fn amount(word: &str) -> Option<Value> {
    let mut readings =
        word.parse().map(Value::Size).into_iter().chain(word.parse().map(Value::Time));
    readings.find(|value| value.to_string() == word)
}

fn is_key(word: &str, record: &Record) -> bool {
    let mut points = record.points.iter().chain(&record.ablations);
    word.contains('.') && points.any(|point| record.setting(point, word).is_some())
}
