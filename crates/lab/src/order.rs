//! The order of real runs, in which neither a host's drift nor the run before favours a variant.
//!
//! Variants that are compared run back to back. Each second repeat reverses the one before, which
//! cancels a steady drift. The pairs of repeats go through the rows of a Williams square (Williams
//! 1949), in which each variant takes each place, and follows each other one, equally often.

use std::collections::BTreeMap;

use crate::plan::Plan;
use crate::runner::Task;

impl Plan {
    /// Puts `tasks`, which are all that the plan has, in that order.
    pub(crate) fn balance(&self, tasks: &mut [Task]) {
        let baselines = self.study.points.baselines(&self.study.experiment.baseline);
        let group = |task: &Task| (task.repeat, baselines[task.point].unwrap_or(task.point));
        let mut groups: BTreeMap<_, Vec<Task>> = BTreeMap::new();
        tasks.iter().for_each(|task| groups.entry(group(task)).or_default().push(*task));
        let ordered = groups.iter().flat_map(|(&(repeat, _), members)| {
            turns(members.len(), repeat).into_iter().map(|member| members[member])
        });
        tasks.iter_mut().zip(ordered).for_each(|(slot, task)| *slot = task);
    }
}

/// The order of `count` variants in a repeat, counted from 1.
fn turns(count: usize, repeat: u64) -> Vec<usize> {
    let row = (repeat as usize - 1) / 2;
    let zigzag = |place: usize| if place % 2 == 1 { place.div_ceil(2) } else { count - place / 2 };
    let mut turns: Vec<_> = (0..count).map(|place| (zigzag(place) + row) % count).collect();
    if repeat.is_multiple_of(2) {
        turns.reverse();
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variant_takes_each_place_and_follows_each_other_equally_often() {
        for count in 2..8 {
            let (mut places, mut follows) = (vec![0; count * count], vec![0; count * count]);
            for order in (1..=2 * count as u64).map(|repeat| turns(count, repeat)) {
                order.iter().enumerate().for_each(|(place, own)| places[place * count + own] += 1);
                order.windows(2).for_each(|pair| follows[pair[0] * count + pair[1]] += 1);
            }
            assert!(places.iter().all(|&times| times == 2), "{count}: {places:?}");
            let expected = (0..count * count).map(|i| if i / count == i % count { 0 } else { 2 });
            assert!(follows.into_iter().eq(expected), "{count}");
        }
    }

    #[test]
    fn two_variants_go_there_and_back() {
        assert_eq!([1, 2, 3, 4].map(|repeat| turns(2, repeat)).concat(), [0, 1, 1, 0, 1, 0, 0, 1]);
    }
}
