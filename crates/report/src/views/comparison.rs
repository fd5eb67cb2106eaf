//! One set-up against a pinned one.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_analysis::Score;
use flushlab_charts::{Figure, Series, Source};
use flushlab_measure::RecordedPoint;
use serde::Serialize;

use super::{Picture, Views};

/// What `explain` calls the two sides.
const SIDES: [&str; 2] = ["the pinned set-up", "this set-up"];

/// How one point differs from its counterpart in the pinned set-up.
#[derive(Debug, Serialize)]
pub struct Against {
    /// The counterpart's label.
    pub pinned: String,
    /// What `explain` says of the difference.
    pub sentences: Vec<String>,
    /// How far the simulator is to be trusted with both.
    pub expected_error: Vec<String>,
}

impl Views {
    /// The first figure that both have, with the pinned set-up's series dashed.
    pub fn overlay(&self, pinned: &Self) -> Option<Picture> {
        let twins = |(name, own): (String, Figure)| {
            let (name, old) = pinned.figures().find(|(other, _)| *other == name)?;
            Some((name, own, old))
        };
        let (name, mut figure, old) = self.figures().find_map(twins)?;
        let is_one_to_one = figure.panels.len() == 1 && old.panels.len() == 1;
        for mut panel in old.panels {
            // Its ablations are dashed already, and its published points would pass for this set-up's.
            panel.series.retain(|series| !series.dashed && series.source != Source::Published);
            let marked = |series: Series| Series {
                label: format!("{}, pinned", series.label),
                dashed: true,
                ..series
            };
            panel.series = panel.series.into_iter().map(marked).collect();
            let twin = figure.panels.iter_mut().find(|own| {
                let has_its_axes = (&own.x.label, &own.y.label) == (&panel.x.label, &panel.y.label);
                has_its_axes && own.can_hold(&panel) && (is_one_to_one || own.title == panel.title)
            });
            match twin {
                Some(own) => own.series.append(&mut panel.series),
                None => {
                    let title = ["Pinned", &panel.title].join(": ");
                    figure.panels.push(panel.title(title.trim_end_matches([':', ' '])));
                    // The panels no longer form stacks on one axis.
                    (figure.columns, figure.shares_x) = (None, false);
                }
            }
        }
        figure.caption = format!("This set-up: {}\nPinned: {}", figure.caption, old.caption);
        if figure.footnote != old.footnote {
            figure.footnote = format!("This set-up: {}\nPinned: {}", figure.footnote, old.footnote);
        }
        Picture::of_figure(&name, &figure).ok()
    }

    pub fn against(&self, index: usize, pinned: &Self) -> Against {
        let sides = [(pinned, self.counterpart(index, pinned)), (self, index)];
        // A machine or a version brings hundreds of keys with it, so only those that were chosen count.
        let chosen = BTreeSet::from_iter(sides.iter().flat_map(|(side, _)| &side.points().axes));
        let named = |(&(side, index), name): (&(&Self, usize), &str)| {
            let point = &side.report.outcomes[index];
            let value =
                |key: &&String| Some(((*key).clone(), side.record.setting(point, key)?.clone()));
            let settings = BTreeMap::from_iter(chosen.iter().filter_map(value));
            RecordedPoint { variant: name.to_owned(), settings, ..point.clone() }
        };
        let points = Vec::from_iter(sides.iter().zip(SIDES).map(named));
        let failed = points.iter().zip(SIDES).filter(|(point, _)| !point.reason.is_empty());
        let mut sentences = Vec::from_iter(
            failed.map(|(point, side)| format!("No result for {side}: {}.", point.reason)),
        );
        if let [Some(old), Some(new)] = [points[0].shrink, points[1].shrink]
            && old != new
        {
            sentences.push(format!(
                "The two were shrunk {old}× and {new}×, which alone moves means by a few percent."
            ));
        }
        sentences.splice(..0, self.explanation(points).differences(SIDES[1]));
        let mut expected_error = Vec::new();
        for (side, index) in sides.into_iter().rev() {
            let expected =
                Score::bundled().expectation(&side.record, [&side.report.outcomes[index]]);
            for sentence in expected.iter().flat_map(|expected| expected.sentences()) {
                expected_error.extend((!expected_error.contains(&sentence)).then_some(sentence));
            }
        }
        Against { pinned: pinned.label(sides[0].1, &pinned.varying()), sentences, expected_error }
    }

    /// The pinned point that is most like this one: of its variant above all, and then at its place.
    fn counterpart(&self, index: usize, pinned: &Self) -> usize {
        let (own, points) = (&self.points().list[index], pinned.points());
        let dimensions = points.dimensions();
        let likeness = |&other: &usize| {
            let other = &points.list[other];
            let shared = dimensions.iter().filter(|along| other.along(along) == own.along(along));
            (other.variant == own.variant, other.ablation == own.ablation, shared.count())
        };
        (0..points.list.len()).max_by_key(likeness).unwrap_or(0)
    }
}
