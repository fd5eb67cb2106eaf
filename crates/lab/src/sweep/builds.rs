//! The builds that real runs were measured with. They are among the facts about the host.

use std::collections::BTreeMap;

use crate::{Plan, Source};

const PREFIX: &str = "build of ";

/// The fact for [`Target::host`](crate::Target::host) that tells one build of a measured program from
/// another, by a hash in hexadecimal. Runs that differ in it are never resumed or merged together.
pub fn build_fact(program: &str, hash: &str) -> (String, String) {
    (format!("{PREFIX}{program}"), format!("{hash:.16}"))
}

/// Each program with its build.
pub(super) fn among(host: &BTreeMap<String, String>) -> BTreeMap<&str, &str> {
    host.iter().filter_map(|(name, hash)| Some((name.strip_prefix(PREFIX)?, &hash[..]))).collect()
}

impl Plan {
    /// Has real results name this build of flushlab. Simulated ones are the same bytes on any host,
    /// so they name none. A [`Sweep`](crate::Sweep) calls this itself.
    pub fn record_build(&mut self, build: &str) {
        if self.source() != Source::Sim {
            self.host.extend([build_fact("flushlab", build)]);
        }
    }
}
