//! The builds that real runs were measured with. They are among the facts about the host.

use std::collections::BTreeMap;

use flushlab_measure::{BUILD_FACT, Source, build_fact};

use crate::plan::Plan;

/// Each program with its build.
pub(super) fn among(host: &BTreeMap<String, String>) -> BTreeMap<&str, &str> {
    host.iter()
        .filter_map(|(name, hash)| Some((name.strip_prefix(BUILD_FACT)?, &hash[..])))
        .collect()
}

impl Plan {
    /// Has real results name this build of flushlab. Simulated ones are the same bytes on any host,
    /// so they name none. A [`Sweep`](crate::sweep::Sweep) calls this itself.
    pub fn record_build(&mut self, build: &str) {
        if self.source() != Source::Sim {
            self.host.extend([build_fact("flushlab", build)]);
        }
    }
}
