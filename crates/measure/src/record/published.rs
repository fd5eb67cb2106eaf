//! Somebody else's figures, and who published them.

use serde::{Deserialize, Serialize};

/// A number that somebody published.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublishedFigure {
    /// In the unit of its metric.
    pub value: f64,
    /// Why it is not to be believed.
    pub disputed: Option<String>,
}

/// Where a published table comes from. What is unknown is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credit {
    /// Who published it.
    pub author: String,
    /// On which mailing list.
    pub list: String,
    /// When.
    pub date: String,
    /// Under which subject.
    pub subject: String,
    /// What a reader must know about it.
    pub note: String,
}

impl std::fmt::Display for Credit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject =
            if self.subject.is_empty() { String::new() } else { format!("\"{}\"", self.subject) };
        let mut parts = vec![&self.author[..], &subject, &self.list, &self.date];
        parts.retain(|part| !part.is_empty());
        f.write_str(&parts.join(", "))
    }
}
