//! flushlab's deterministic simulator.
