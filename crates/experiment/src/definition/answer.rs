//! `answer`: an experiment's finding in a sentence, whose numbers are those that its claims find.

use flushlab_measure::{InputError, same_name};

use super::Claim;
use crate::input::Node;

/// A sentence with `{CLAIM}` where a claim's numbers go.
#[derive(Debug)]
pub struct Answer(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    /// The claim's place among the experiment's.
    Claim(usize, Quoted),
}

/// Which of a claim's numbers an answer quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoted {
    /// `{CLAIM}`: from the least to the greatest.
    Range,
    /// `{CLAIM:low}`.
    Low,
    /// `{CLAIM:high}`.
    High,
}

impl Answer {
    pub(super) fn read(node: &Node, claims: &[Claim]) -> Result<Self, InputError> {
        let sentence = Vec::from_iter(node.text()?.split_whitespace()).join(" ");
        let ids = || claims.iter().map(|claim| &claim.id);
        let (mut parts, mut rest) = (Vec::new(), &sentence[..]);
        while let Some((text, placeholder)) = rest.split_once('{') {
            let unclosed = || node.place.error("a `{` in the answer has no `}`");
            let (id, after) = placeholder.split_once('}').ok_or_else(unclosed)?;
            let (id, quoted) = match id.rsplit_once(':') {
                Some((id, "low")) => (id, Quoted::Low),
                Some((id, "high")) => (id, Quoted::High),
                _ => (id, Quoted::Range),
            };
            let unknown = || node.place.error(format!("there is no claim `{id}`"));
            let claim = ids().position(|known| same_name(known, id));
            let claim = claim.ok_or_else(|| unknown().suggesting(id, ids()))?;
            parts.extend([Part::Text(text.to_owned()), Part::Claim(claim, quoted)]);
            rest = after;
        }
        if parts.is_empty() {
            let error = node.place.error("this answer rests on no claim, so no run can refute it");
            return Err(error.with_help("write {ID} where the numbers of the claim ID belong"));
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    /// The places of the claims that it quotes.
    pub fn claims(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|part| match part {
            Part::Claim(claim, _) => Some(*claim),
            Part::Text(_) => None,
        })
    }

    /// The sentence, with what each claim `found`.
    pub fn filled(&self, found: impl Fn(usize, Quoted) -> String) -> String {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Claim(claim, quoted) => found(*claim, *quoted),
        };
        self.0.iter().map(text).collect()
    }
}
