//! Why a file is refused.

use std::fmt::{self, Display};

use crate::{Failure, Source};

/// What is wrong in a file. It prints as `name:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub role: Role,
    pub file: String,
    pub line: u32,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Setup,
    Script,
    Background,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.cause)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] whose file is not known yet.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    cause: String,
    line: Option<u32>,
}

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    /// Keeps a line that is already known, since that one is more exact.
    pub(crate) fn at(self, line: u32) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub(crate) fn within(self, source: Source<'_>, role: Role) -> Error {
        Error { role, file: source.name.into(), line: self.line.unwrap_or(1), cause: self.cause }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        mistake(failure)
    }
}

/// Something that PostgreSQL or pgbench would reject too.
pub(crate) fn mistake(cause: impl Display) -> Refusal {
    Refusal { cause: cause.to_string(), line: None }
}

/// Something that may well be valid, but lies outside the subset.
pub(crate) fn unsupported(what: impl Display) -> Refusal {
    mistake(format_args!("flushlab does not simulate {what}; `--on postgres` runs it"))
}

pub(crate) fn over_limit(limit: impl Display, what: &str) -> Refusal {
    mistake(format_args!("this exceeds the limit of {limit} {what}"))
}

/// Refuses the first of these clauses that is present.
pub(crate) fn refuse_any(clauses: &[(bool, &str)]) -> Result<()> {
    match clauses.iter().find(|(is_present, _)| *is_present) {
        Some((_, clause)) => Err(unsupported(clause)),
        None => Ok(()),
    }
}

/// The start of a piece of SQL, in backquotes.
pub(crate) fn excerpt(sql: impl Display) -> String {
    let text = sql.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
