//! flushlab's platform on the real operating system.
