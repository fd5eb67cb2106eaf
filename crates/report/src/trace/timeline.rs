//! What the drawn timeline shows: a few backends, the locks that they wait for, and the devices.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_charts::{Lane, LaneSpan, Medium, Shade, Timeline, Tone};
use flushlab_measure::BACKEND;
use flushlab_platform::{Nanos, WaitClass, WaitEvent};
use flushlab_sim::probe::device_name;
use flushlab_sim::probe::{Activity, Span};

use super::{Traced, lock_name, micros};
use crate::figures::shades;

/// How many locks get a lane.
const LOCKS: usize = 3;
/// A lock gets none unless it has this share of the waiting for the most wanted one.
const WANTED: f64 = 0.1;

/// How much of a trace to draw.
#[derive(Clone, Copy)]
pub struct View {
    pub backends: usize,
    pub commits: Option<usize>,
    pub medium: Medium,
}

/// The start of a trace, up to `end`.
struct Excerpt<'a> {
    traced: &'a Traced,
    end: Nanos,
    spans: Vec<&'a Span>,
    /// Of every event that they wait for.
    shades: BTreeMap<WaitEvent, Shade>,
}

impl Traced {
    pub(crate) fn timeline(&self, view: View) -> Timeline {
        let all = (0..self.threads.len()).filter(|&index| self.threads[index].role() == BACKEND);
        let (count, shown) = (all.clone().count(), Vec::from_iter(all.take(view.backends)));
        let commits = self.commits().filter(|span| shown.contains(&span.actor));
        let mut ends = Vec::from_iter(commits.map(|span| span.to));
        ends.sort();
        let last = ends.get(view.commits.unwrap_or((2 * shown.len()).max(6)) - 1);
        let end = last.map_or(self.trace.length, |&last| (last + last / 40).min(self.trace.length));
        let spans = Vec::from_iter(self.trace.spans.iter().take_while(|span| span.from < end));
        let events = BTreeSet::from_iter(spans.iter().filter_map(|span| match span.activity {
            Activity::Waiting(event) => Some(event),
            _ => None,
        }));
        let shades = shades::of_labels(events.iter().map(ToString::to_string));
        let excerpt =
            Excerpt { traced: self, end, spans, shades: events.into_iter().zip(shades).collect() };

        let backends = shown.iter().map(|&thread| excerpt.backend(thread)).collect();
        let groups = vec![backends, excerpt.locks(), excerpt.devices()];
        let mut timeline = Timeline::new(&self.title, micros(end), groups);
        timeline.medium = view.medium;
        timeline.caption = format!(
            "{} of {count} backends, from {:.3} s into the measurement. A lock's lane shows the holds of \
             all threads, with the backend's number where it fits. {}",
            shown.len(),
            self.start_s(),
            self.circumstances
        );
        timeline
    }
}

impl Excerpt<'_> {
    fn stretch(&self, span: &Span, state: &str, tone: Tone) -> LaneSpan {
        LaneSpan::new(micros(span.from), micros(span.to.min(self.end)), state, tone)
    }

    /// Waits are painted over running, and the time ready to run over both.
    fn backend(&self, thread: usize) -> Lane {
        let mut lane = Lane::new(&self.traced.threads[thread].name);
        let mut layers =
            [vec![LaneSpan::new(0.0, micros(self.end), "Running", Tone::Work)], vec![], vec![]];
        for span in self.spans.iter().filter(|span| span.actor == thread) {
            match span.activity {
                Activity::Transaction if span.to < self.end => lane.commits.push(micros(span.to)),
                Activity::Waiting(event) => {
                    let tone = Tone::Wait(self.shades[&event]);
                    layers[1].push(self.stretch(span, &event.to_string(), tone));
                }
                Activity::Ready => layers[2].push(self.stretch(span, "Ready to run", Tone::Ready)),
                _ => {}
            }
        }
        lane.stretches = layers.concat();
        lane
    }

    /// Of each name that threads wait for most, the lock that is held longest, and more than once if any is.
    fn locks(&self) -> Vec<Lane> {
        // Every row is waited for under the same events.
        let family = |event: WaitEvent| {
            (event.class(), (event.class() != WaitClass::Lock).then(|| event.name()))
        };
        let (mut waited, mut held) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, (bool, u64)>::new());
        for span in &self.spans {
            let time = (span.to.min(self.end) - span.from).0;
            match span.activity {
                Activity::Waiting(event) => *waited.entry(family(event)).or_default() += time,
                Activity::Holding { event, lock, .. } => {
                    let (is_reused, sum) = held.entry((event, lock)).or_default();
                    *is_reused = *sum > 0;
                    *sum += time;
                }

                _ => {}
            }
        }
        let wanted = |event| waited.get(&family(event)).copied().unwrap_or(0);
        let mut locks = Vec::from_iter(held);
        locks.sort_by_key(|&((event, _), time)| std::cmp::Reverse((wanted(event), time)));
        let least = locks.first().map_or(0.0, |&((event, _), _)| wanted(event) as f64 * WANTED);
        let mut seen = BTreeSet::new();
        locks.retain(|&((event, _), (is_reused, _))| {
            let is_idle_row = event.class() == WaitClass::Lock && !is_reused;
            wanted(event) as f64 > least && !is_idle_row && seen.insert(event)
        });
        locks.into_iter().take(LOCKS).map(|((event, lock), _)| self.lock(event, lock)).collect()
    }

    fn lock(&self, event: WaitEvent, number: usize) -> Lane {
        let mut lane = Lane::new(&lock_name(event));
        for span in &self.spans {
            let Activity::Holding { lock, shared, .. } = span.activity else { continue };
            if lock == number {
                let name = &self.traced.threads[span.actor].name;
                let (state, tone) =
                    if shared { ("Held shared", Tone::Shared) } else { ("Held", Tone::Held) };
                let stretch = self.stretch(span, state, tone);
                lane.stretches.push(stretch.labelled(name.trim_start_matches(BACKEND).trim()));
            }
        }
        lane
    }

    fn devices(&self) -> Vec<Lane> {
        let mut lanes = BTreeMap::new();
        for span in &self.spans {
            let Activity::Io(request) = span.activity else { continue };
            let new = || Lane::new(device_name(span.actor, self.traced.devices));
            let stretch =
                self.stretch(span, "Request in flight", Tone::Device).labelled(request.kind);
            lanes.entry(span.actor).or_insert_with(new).stretches.push(stretch);
        }
        lanes.into_values().rev().collect()
    }
}
