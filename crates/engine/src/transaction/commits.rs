//! How long commits take in the log, and in which layers.
//!
//! A commit runs from inserting its last record until it may be acknowledged. Only its own I/O is
//! booked to layers. The time for which it waits on another's flush is the log's.

use flushlab_platform::{Layer, Layers, Nanos, Platform};

const WHOLE: &str = "commit_us";
const IN_LOG: &str = "commit_log_us";
const IN_LAYERS: [(Layer, &str); 5] = [
    (Layer::SystemCall, "commit_system_call_us"),
    (Layer::Filesystem, "commit_filesystem_us"),
    (Layer::Block, "commit_block_layer_us"),
    (Layer::Wakeup, "commit_wakeup_us"),
    (Layer::Device, "commit_device_us"),
];

/// The names of the metrics of [`commit_means`].
pub fn commit_metrics() -> impl Iterator<Item = &'static str> {
    [WHOLE, IN_LOG].into_iter().chain(IN_LAYERS.map(|(_, name)| name))
}

/// The start of a commit.
pub(crate) struct CommitStart(Nanos, Option<Layers>);

impl CommitStart {
    pub(crate) fn now<P: Platform>() -> Self {
        Self(P::now(), P::layers())
    }
}

/// A backend's commits together.
#[derive(Clone, Copy, Default)]
pub struct Commits {
    count: u64,
    time: Nanos,
    layers: Option<Layers>,
}

impl Commits {
    /// Adds one that ends now.
    pub(crate) fn end<P: Platform>(&mut self, CommitStart(time, layers): CommitStart) {
        self.count += 1;
        self.time += P::now() - time;
        if let Some((before, now)) = layers.zip(P::layers()) {
            self.layers.get_or_insert_default().add(&now.since(&before));
        }
    }
}

/// The means over all commits, each part of which counts with its weight.
pub fn commit_means(parts: &[(Commits, f64)]) -> Vec<(&'static str, f64)> {
    let count: f64 = parts.iter().map(|(part, weight)| weight * part.count as f64).sum();
    if count == 0.0 {
        return Vec::new();
    }
    let mean = |of: &dyn Fn(Nanos, Layers) -> Nanos| {
        let nanos = |part: &Commits| of(part.time, part.layers.unwrap_or_default()).0 as f64;
        parts.iter().map(|(part, weight)| weight * nanos(part)).sum::<f64>() / count / 1e3
    };
    let mut means = vec![(WHOLE, mean(&|time, _| time))];
    if parts.iter().any(|(part, _)| part.layers.is_some()) {
        means.push((IN_LOG, mean(&|time, layers| time.saturating_sub(layers.total()))));
        means.extend(IN_LAYERS.map(|(layer, name)| (name, mean(&|_, layers| layers[layer]))));
    }
    means
}
