//! A checked value.

use std::fmt;

use crate::{Bytes, FileRules, Kind, Nanos, TextFile};

/// The value of a key. It prints in a form that the key reads back exactly, except that
/// files print as their names.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Left for the program to choose.
    Auto,
    /// On or off.
    Bool(bool),
    /// A whole number.
    Count(u64),
    /// A finite number.
    Number(f64),
    /// A size.
    Size(Bytes),
    /// A duration.
    Time(Nanos),
    /// One of a key's choices, or free text.
    Text(String),
    /// Whole numbers, such as sockets.
    List(Vec<u64>),
    /// Files, with their texts.
    Files(Vec<TextFile>),
}

impl Value {
    /// The text, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The files, if it names any.
    pub fn as_files(&self) -> &[TextFile] {
        if let Self::Files(files) = self { files } else { &[] }
    }

    /// Whether both are written alike. Unlike `==`, this ignores what files hold.
    pub fn is_written_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Files(_), Self::Files(_)) => self.to_string() == other.to_string(),
            _ => self == other,
        }
    }

    /// The value as a number, with sizes in bytes and times in nanoseconds.
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Count(n) | Self::Size(Bytes(n)) | Self::Time(Nanos(n)) => Some(n as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Reads `text` as a value of the same kind as this one.
    pub(crate) fn parse_alike(&self, text: &str) -> Option<Self> {
        let kind = match self {
            Self::Auto => return text.eq_ignore_ascii_case("auto").then_some(Self::Auto),
            Self::Bool(_) => Kind::Bool,
            Self::Count(_) => Kind::Count,
            Self::Number(_) => Kind::Number,
            Self::Size(_) => Kind::Size,
            Self::Time(_) => Kind::Time,
            Self::Text(own) => Kind::Choice(vec![own.clone()]),
            Self::List(_) => Kind::List,
            Self::Files(_) => {
                Kind::Files(FileRules { most: usize::MAX, has_weights: true, built_in: &[] })
            }
        };
        kind.parse(text).ok()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Bool(on) => on.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Size(size) => size.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Text(text) => f.pad(text),
            Self::List(items) => f.pad(&format!("{items:?}")),
            Self::Files(files) => match &files[..] {
                [only] => f.pad(&only.to_string()),
                _ => {
                    let names = Vec::from_iter(files.iter().map(TextFile::to_string));
                    f.pad(&format!("[{}]", names.join(", ")))
                }
            },
        }
    }
}
