//! One thread's account of its time by [`Layer`]. Keeping it costs no simulated time.

use flushlab_platform::{Layer, Layers, Nanos};

#[derive(Default)]
pub(crate) struct LayerLedger {
    pub booked: Layers,
    current: Option<Layer>,
    since: Nanos,
}

impl LayerLedger {
    /// Closes the current layer at `time`, opens `layer`, and returns the closed one. The time may
    /// lie in the past, back to the last switch.
    #[inline]
    pub(crate) fn switch(&mut self, layer: Option<Layer>, time: Nanos) -> Option<Layer> {
        if let Some(current) = self.current {
            self.booked[current] += time.saturating_sub(self.since);
        }
        self.since = time;
        std::mem::replace(&mut self.current, layer)
    }

    /// The account up to `now`.
    pub(crate) fn read(&mut self, now: Nanos) -> Layers {
        self.switch(self.current, now);
        self.booked
    }
}
