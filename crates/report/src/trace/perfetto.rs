//! The window in the Trace Event Format, the JSON that Perfetto and Chrome open.
//!
//! Its "processes" are used as groups of tracks. Slices on one track must nest, so those that
//! overlap otherwise, such as a lock's readers or a device's requests, go onto further tracks.

use std::collections::BTreeMap;
use std::fmt::Write;

use flushlab_measure::BACKEND;
use flushlab_platform::{Nanos, WaitClass};
use flushlab_sim::probe::device_name;
use flushlab_sim::probe::{Activity, Span};
use serde_json::{Value as Json, json};

use super::{Traced, lock_name, micros};

const FORMAT: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Clients = 1,
    Others,
    Cores,
    Locks,
    Devices,
}

const GROUPS: [(Group, &str); 5] = [
    (Group::Clients, "Clients' backends"),
    (Group::Others, "Other threads"),
    (Group::Cores, "Cores"),
    (Group::Locks, "Lock holds"),
    (Group::Devices, "I/O"),
];

/// A track's group, its place in that, and its name.
type Track = (Group, usize, String);

struct Slice {
    name: String,
    category: &'static str,
    arguments: Json,
}

impl Traced {
    pub(super) fn perfetto(&self) -> String {
        let mut tracks = BTreeMap::<Track, Vec<&Span>>::new();
        for span in &self.trace.spans {
            tracks.entry(self.track(span)).or_default().push(span);
        }
        let mut events = String::new();
        let mut add = |event: Json| {
            let separator = if events.is_empty() { "" } else { ",\n" };
            write!(events, "{separator}{event}").expect("memory takes every write");
        };
        let label = |pid: u8, tid: usize, kind: &str, name: &str, order: usize| {
            let about = |key: &str, arguments: Json| json!({ "ph": "M", "pid": pid, "tid": tid, "name": format!("{kind}_{key}"), "args": arguments });
            [
                about("name", json!({ "name": name })),
                about("sort_index", json!({ "sort_index": order })),
            ]
        };
        for (group, name) in GROUPS {
            label(group as u8, 0, "process", name, group as usize).into_iter().for_each(&mut add);
        }
        // Above every group's number, which Perfetto would take for that group's main thread.
        let mut tid = 100;
        for ((group, _, name), spans) in &tracks {
            let (pid, nests) = (*group as u8, *group <= Group::Others);
            for (index, lane) in lanes(spans, nests).into_iter().enumerate() {
                tid += 1;
                let name =
                    if index == 0 { name.clone() } else { format!("{name} ({})", index + 1) };
                label(pid, tid, "thread", &name, tid).into_iter().for_each(&mut add);
                for span in lane {
                    let Slice { name, category, arguments } = self.slice(span);
                    add(json!({
                        "ph": "X", "pid": pid, "tid": tid, "name": name, "cat": category,
                        "ts": timestamp(span.from), "dur": timestamp(span.to - span.from), "args": arguments,
                    }));
                }
            }
        }
        let about = json!({
            "format": FORMAT, "title": self.title, "about": self.circumstances, "window": self.facts(),
        });
        format!(
            "{{\"traceEvents\":[\n{events}\n],\"displayTimeUnit\":\"ns\",\"otherData\":{about}}}\n"
        )
    }

    fn track(&self, span: &Span) -> Track {
        match span.activity {
            Activity::Running { cpu, socket } => {
                (Group::Cores, cpu as usize, format!("cpu {cpu}, socket {socket}"))
            }
            Activity::Holding { event, .. } => (Group::Locks, 0, lock_name(event)),
            Activity::Io(_) => {
                (Group::Devices, span.actor, device_name(span.actor, self.devices).into())
            }
            _ => {
                let thread = &self.threads[span.actor];
                let group = if thread.role() == BACKEND { Group::Clients } else { Group::Others };
                (group, span.actor, thread.name.clone())
            }
        }
    }

    fn slice(&self, span: &Span) -> Slice {
        let thread = || self.threads[span.actor].name.clone();
        let (name, category, arguments) = match span.activity {
            Activity::Waiting(event) if event.class() == WaitClass::Kernel => {
                (event.to_string(), "fault", json!({}))
            }
            Activity::Waiting(event) => (event.to_string(), "wait", json!({})),
            Activity::Ready => ("Ready to run".to_owned(), "ready", json!({})),
            Activity::Running { .. } => (thread(), "running", json!({})),
            Activity::Holding { lock, shared, .. } => {
                (thread(), "hold", json!({ "lock": lock, "shared": shared }))
            }
            Activity::Io(request) => {
                let queued = (request.started - request.sent).0;
                (
                    request.kind.to_owned(),
                    "io",
                    json!({ "bytes": request.size.0, "queued_ns": queued }),
                )
            }
            _ => ("Transaction".to_owned(), "transaction", json!({})),
        };
        Slice { name, category, arguments }
    }
}

/// Microseconds that give `time` back exactly, whether the reader rounds to nanoseconds or truncates.
///
/// The double nearest to 1.001 lies below it, so multiplying by 1,000 and truncating gives 1,000.
/// A slice would then start a nanosecond early, inside the one before.
fn timestamp(time: Nanos) -> f64 {
    let nearest = micros(time);
    if nearest * 1e3 < time.0 as f64 { nearest.next_up() } else { nearest }
}

/// Deals sorted spans to the first lane on which each is clear of the others, or if it `nests`,
/// inside them.
fn lanes<'a>(spans: &[&'a Span], nests: bool) -> Vec<Vec<&'a Span>> {
    let mut lanes: Vec<(Vec<Nanos>, Vec<&Span>)> = Vec::new();
    for &span in spans {
        let fits = |(open_until, _): &mut (Vec<Nanos>, _)| {
            open_until.retain(|&end| end > span.from);
            open_until.last().is_none_or(|&end| nests && span.to <= end)
        };
        let index = lanes.iter_mut().position(fits).unwrap_or(lanes.len());
        lanes.resize_with(lanes.len().max(index + 1), Default::default);
        lanes[index].0.push(span.to);
        lanes[index].1.push(span);
    }
    lanes.into_iter().map(|(_, spans)| spans).collect()
}
