//! One set-up against a pinned one.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_analysis::Score;
use flushlab_charts::{Figure, Series, Source};
use flushlab_experiment::{Dimension, Point};
use flushlab_lab::SHRINK;
use flushlab_measure::RecordedPoint;
use serde::Serialize;

use super::{MOST_FIGURES, Picture, Views};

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
    /// The figures that both have, with the pinned set-up's series dashed.
    pub fn overlays(&self, pinned: &Self) -> Vec<Picture> {
        let mut old = BTreeMap::from_iter(pinned.figures().take(MOST_FIGURES));
        let both = |(name, own): (String, Figure)| {
            Picture::of_figure(&name, &overlay(own, old.remove(&name)?)).ok()
        };
        self.figures().take(MOST_FIGURES).filter_map(both).collect()
    }

    pub fn against(&self, index: usize, pinned: &Self) -> Against {
        let sides = [(pinned, self.counterpart(index, pinned)), (self, index)];
        let mut chosen =
            BTreeSet::from_iter(sides.iter().flat_map(|(side, index)| side.chosen_keys(*index)));
        // What that came to is told below.
        chosen.retain(|key| *key != SHRINK);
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

    /// The pinned point that is most like this one: of its variant above all, and then nearest to it.
    fn counterpart(&self, index: usize, pinned: &Self) -> usize {
        let (own, points) = (&self.points().list[index], pinned.points());
        let [variants, old] = [self, pinned].map(|side| &side.study().experiment.variants);
        // An edit may have renamed the variant.
        let position = variants.iter().position(|variant| variant.name == own.variant);
        let namesake = old.iter().find(|variant| variant.name == own.variant);
        let variant = namesake.or_else(|| old.get(position?)).map(|variant| &variant.name);
        let dimensions = points.dimensions();
        let distance = |other: &Point| {
            let gaps = dimensions.iter().map(|along| gap(own, other, along));
            (Some(&other.variant) != variant, other.ablation != own.ablation, gaps.sum::<u64>())
        };
        (0..points.list.len()).min_by_key(|&other| distance(&points.list[other])).unwrap_or(0)
    }
}

/// How far apart two points are along a dimension, from 0 to a million.
fn gap(one: &Point, other: &Point, along: &Dimension) -> u64 {
    let [one, other] = [one, other].map(|point| point.along(along));
    let share = match one.as_number().zip(other.as_number()) {
        _ if one == other => 0.0,
        Some((a, b)) => (a - b).abs() / (a.abs() + b.abs()),
        None => 1.0,
    };
    (share * 1e6) as u64
}

fn overlay(mut figure: Figure, pinned: Figure) -> Figure {
    let is_one_to_one = figure.panels.len() == 1 && pinned.panels.len() == 1;
    for mut panel in pinned.panels {
        // Its ablations are dashed already, and its published points would pass for this set-up's.
        panel.series.retain(|series| !series.dashed && series.source != Source::Published);
        let marked = |series: Series| Series {
            label: format!("{}, pinned", series.label),
            dashed: true,
            ..series
        };
        let twin = figure.panels.iter_mut().find(|own| {
            let has_its_axes = (&own.x.label, &own.y.label) == (&panel.x.label, &panel.y.label);
            has_its_axes && own.can_hold(&panel) && (is_one_to_one || own.title == panel.title)
        });
        match twin {
            Some(own) => own.series.extend(panel.series.into_iter().map(marked)),
            None => {
                let title = ["Pinned", &panel.title].join(": ");
                figure.panels.push(panel.title(title.trim_end_matches([':', ' '])));
                // The panels no longer form stacks on one axis.
                (figure.columns, figure.shares_x) = (None, false);
            }
        }
    }
    for (own, pinned) in
        [(&mut figure.caption, pinned.caption), (&mut figure.footnote, pinned.footnote)]
    {
        if *own != pinned {
            *own = format!("This set-up: {own}\nPinned: {pinned}");
        }
    }
    figure
}
