//! Bad input, and where it stands.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::text::InputFile;

/// Something that the user must change before anything runs.
#[derive(Clone, Debug)]
pub struct InputError {
    place: Place,
    cause: String,
    help: Option<String>,
}

/// Where something was said.
#[derive(Clone, Debug)]
pub enum Place {
    /// These bytes of a file.
    Span(Arc<InputFile>, Range<usize>),
    /// A flag as it was typed, or a whole file by its path.
    Named(Arc<str>),
    /// A default, or an argument that the cause itself names.
    Nowhere,
}

impl InputError {
    /// An error in a flag or a whole file, which `place` names.
    pub fn new(place: impl fmt::Display, cause: impl Into<String>) -> Self {
        Place::named(place).error(cause)
    }

    /// Adds what would put it right.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// What would put it right.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Where the fault stands.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// What is wrong there.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The name and text of the file at fault, and the bytes to point at.
    pub fn excerpt(&self) -> Option<(&str, &str, Range<usize>)> {
        let Place::Span(file, span) = &self.place else { return None };
        Some((&file.name, &file.text, span.clone()))
    }

    /// Offers the closest of `known`, for an error that lists them all already.
    pub fn guessing<S: AsRef<str>>(self, written: &str, known: &[S]) -> Self {
        match closest(written, &Vec::from_iter(known.iter().map(AsRef::as_ref))) {
            Some(name) => self.with_help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Offers the closest of `known`, or else all of them if they are few.
    pub fn suggesting<S: AsRef<str>>(
        self,
        written: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        match closest(written, &known) {
            Some(name) => self.with_help(format!("did you mean `{name}`?")),
            None if (1..=30).contains(&known.len()) => {
                self.with_help(format!("choose from {}", known.join(", ")))
            }
            None => self,
        }
    }
}

impl Place {
    pub fn named(name: impl fmt::Display) -> Self {
        Self::Named(name.to_string().into())
    }

    pub fn error(&self, cause: impl Into<String>) -> InputError {
        InputError { place: self.clone(), cause: cause.into(), help: None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Span(file, span) => {
                let before = file.text.get(..span.start).unwrap_or(&file.text);
                let line = before.matches('\n').count() + 1;
                let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
                write!(f, "{}:{line}:{column}", file.name)
            }
            Self::Named(name) => f.write_str(name),
            Self::Nowhere => f.write_str("the defaults"),
        }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Nowhere => f.write_str(&self.cause),
            place => write!(f, "{place}: {}", self.cause),
        }
    }
}

impl std::error::Error for InputError {}

/// Whether two names differ at most in letter case, outer spaces, and `-` for `_`.
pub fn same_name(one: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    one.trim().bytes().map(plain).eq(other.trim().bytes().map(plain))
}

/// The name that `written` is most likely a slip for.
fn closest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written: String = written.trim().to_lowercase().chars().take(100).collect();
    let last = |name: &str| name.rsplit('.').next().unwrap_or(name).to_lowercase();
    let distance = |name: &str| {
        let whole = strsim::damerau_levenshtein(&written, &name.to_lowercase());
        // `clients` for `workload.clients`, or the right key in the wrong section.
        let tail = strsim::damerau_levenshtein(&last(&written), &last(name));
        if whole <= (written.len() / 3).clamp(1, 4) {
            Some((0, whole))
        } else if name.contains('.') && tail <= last(&written).len() / 4 {
            Some((1 + tail, whole))
        } else {
            (written.len() >= 3 && name.starts_with(&written)).then_some((100, whole))
        }
    };
    known.iter().filter_map(|name| Some((distance(name)?, *name))).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_slips_and_missing_sections() {
        let known = ["wal.io", "workload.clients", "workload.scale"];
        assert_eq!(closest("workload.cleints", &known), Some("workload.clients"));
        assert_eq!(closest("client", &known), Some("workload.clients"));
        assert_eq!(closest("run.scale", &known), Some("workload.scale"));
        assert_eq!(closest("banana", &known), None);
    }
}
