//! What becomes of a key without effect: a refusal if rows are compared by it, and otherwise a note.

use std::collections::BTreeSet;

use flushlab_measure::{InputError, Place, Source};
use flushlab_settings::Condition;
use flushlab_settings::condition::PLATFORMS;

use super::Points;
use super::expand::expand;
use super::idle::{IdleKey, Survey};
use crate::definition::Experiment;
use crate::input::{MACHINE, Machines, Vocabulary};
use crate::options::Overrides;

/// A study's keys without effect.
#[derive(Debug, Default)]
pub(crate) struct IdleReport {
    /// Compared, of no effect on any platform even without `--only` and `--quick`, and not
    /// another platform's key.
    refused: Vec<IdleKey>,
    /// What a reader of the results must know besides.
    noted: Vec<IdleKey>,
    /// Merely set, for another platform to obey.
    for_elsewhere: Vec<IdleKey>,
    has_flags: bool,
}

impl IdleReport {
    pub(crate) fn new(
        (experiment, overrides): (&Experiment, &Overrides),
        (points, source): (&Points, Source),
        machines: &mut Machines<'_>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, InputError> {
        let survey = |points: &Points, platforms: &[&str]| {
            Survey { experiment, vocabulary, points, platforms }.idle_keys()
        };
        let mut report = Self { has_flags: !overrides.set.is_empty(), ..Self::default() };
        let everywhere = survey(points, &PLATFORMS);
        for idle in survey(points, &[source.name()]) {
            if everywhere.iter().any(|other| other.is_same(&idle)) {
                continue;
            } else if idle.is_compared {
                report.noted.push(idle);
            } else if idle.setting.key != MACHINE {
                report.for_elsewhere.push(idle);
            }
        }
        if everywhere.is_empty() {
            return Ok(report);
        }
        let unnarrowed =
            Overrides { on: source, set: overrides.set.clone(), ..Overrides::default() };
        let unnarrowed =
            survey(&expand(experiment, &unnarrowed, machines, vocabulary)?, &PLATFORMS);
        for idle in everywhere {
            let key = vocabulary.find(&idle.setting.key).expect("checked when it was read");
            let obeys = |platform: &str| key.condition().holds(platform, &|_| None);
            let is_foreign = !obeys(source.name()) && PLATFORMS.into_iter().any(obeys);
            match unnarrowed.iter().find(|other| other.is_same(&idle)) {
                Some(other) if other.is_compared && idle.is_compared && !is_foreign => {
                    report.refused.push(idle)
                }
                None if !idle.is_compared => {}
                _ => report.noted.push(idle),
            }
        }
        Ok(report)
    }

    /// Refuses the first key that rows are compared by, unless an `earlier` run did that too:
    /// results that exist can always be run again.
    pub(crate) fn check(&self, earlier: Option<&Self>) -> Result<(), InputError> {
        let excused = earlier.map_or(&[][..], |earlier| &earlier.refused);
        let is_new = |idle: &&IdleKey| excused.iter().all(|old| !old.is_same(idle));
        self.refused.iter().find(is_new).map_or(Ok(()), |idle| Err(self.refusal(idle)))
    }

    pub(crate) fn refuses(&self) -> bool {
        !self.refused.is_empty()
    }

    fn refusal(&self, IdleKey { setting, group, needs, .. }: &IdleKey) -> InputError {
        let key = &setting.key;
        let cause = match group {
            None => format!("`{key}` is swept, but has no effect at any point"),
            Some((kind, name)) => format!(
                "`{key}` tells the {} `{name}` apart, but has no effect at any of its points",
                kind.name()
            ),
        };
        let mut help = reason("it applies", needs);
        if self.has_flags && matches!(setting.place, Place::Span(..)) {
            help += "; if a flag has taken that away, leave the surplus points out with --only";
        }
        setting.place.error(cause).with_help(help)
    }

    /// The notes that go with the results.
    pub(crate) fn caveats(&self) -> Vec<String> {
        notes(self.refused.iter().chain(&self.noted))
    }

    /// The notes that only whoever starts the run needs.
    pub(crate) fn reminders(&self) -> Vec<String> {
        notes(&self.for_elsewhere)
    }
}

/// One for all the keys that lack the same thing in the same points.
fn notes<'a>(idle_keys: impl IntoIterator<Item = &'a IdleKey>) -> Vec<String> {
    let mut alike: Vec<((String, &Condition), BTreeSet<&str>)> = Vec::new();
    for IdleKey { setting, group, needs, .. } in idle_keys {
        let scope = match (group, needs) {
            (None, _) | (_, Condition::On(_)) => "here".to_owned(),
            (Some((kind, name)), _) => format!("in the {} `{name}`", kind.name()),
        };
        let lack = (scope, needs);
        match alike.iter_mut().find(|(known, _)| *known == lack) {
            Some((_, keys)) => _ = keys.insert(&setting.key),
            None => alike.push((lack, [&setting.key[..]].into())),
        }
    }
    let note = |((scope, needs), keys): ((String, &Condition), BTreeSet<&str>)| {
        let (has, applies) =
            if keys.len() == 1 { ("has", "it applies") } else { ("have", "they apply") };
        let keys = Vec::from_iter(keys).join("`, `");
        format!("`{keys}` {has} no effect {scope}: {}.", reason(applies, needs))
    };
    alike.into_iter().map(note).collect()
}

fn reason(applies: &str, needs: &Condition) -> String {
    let never = needs.parts().iter().find_map(|part| match part {
        Condition::Never(reason) => Some(reason.clone()),
        _ => None,
    });
    never.unwrap_or_else(|| match needs {
        Condition::On(platforms) => format!("{applies} only with --on {}", platforms.join(" or ")),
        _ => format!("{applies} only when {needs}"),
    })
}
