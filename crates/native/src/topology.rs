//! The processors that this process may use, and putting threads on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use flushlab_platform::Placement;

use crate::os;

/// How the placements of a run's threads turned out. Threads that may run anywhere are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pinning {
    /// Threads that the kernel restricted as it was asked.
    pub placed: usize,
    /// Threads for which it refused. They ran wherever their parents could.
    pub failed: usize,
    /// Sockets that were asked for and that the host lacks. All allowed processors stood in.
    pub missing_sockets: BTreeSet<u32>,
}

impl Pinning {
    pub(crate) fn add(&mut self, other: Self) {
        self.placed += other.placed;
        self.failed += other.failed;
        self.missing_sockets.extend(other.missing_sockets);
    }
}

/// The allowed processors, whole cores before SMT siblings.
pub(crate) struct Topology(Vec<Processor>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Processor {
    /// How many allowed processors of the same core come before it.
    sibling: usize,
    /// Counted from zero among the sockets that have an allowed processor.
    socket: u32,
    id: usize,
}

/// Where the kernel says that a processor is.
struct Location {
    id: usize,
    package: i64,
    core: String,
}

impl Topology {
    /// Read once, before the first thread is placed: a pinned thread sees only its own processor.
    pub(crate) fn get() -> &'static Self {
        static TOPOLOGY: OnceLock<Topology> = OnceLock::new();
        TOPOLOGY.get_or_init(|| {
            let allowed = core_affinity::get_core_ids().unwrap_or_default();
            Self::new(allowed.iter().map(|core| Location::read(core.id)).collect())
        })
    }

    fn new(locations: Vec<Location>) -> Self {
        let packages: BTreeSet<_> = locations.iter().map(|location| location.package).collect();
        let mut seen = BTreeMap::new();
        let mut processors = Vec::new();
        for Location { id, package, core } in locations {
            let sibling = seen.entry(core).and_modify(|count| *count += 1).or_insert(0);
            let socket = packages.range(..package).count() as u32;
            processors.push(Processor { sibling: *sibling, socket, id });
        }
        processors.sort();
        Self(processors)
    }

    pub(crate) fn sockets(&self) -> u32 {
        self.0.iter().map(|processor| processor.socket + 1).max().unwrap_or(0)
    }

    pub(crate) fn cores(&self) -> usize {
        self.0.iter().filter(|processor| processor.sibling == 0).count()
    }

    pub(crate) fn callers_socket(&self) -> u32 {
        let id = os::current_processor();
        self.0.iter().find(|processor| processor.id == id).map_or(0, |processor| processor.socket)
    }

    /// The processors of `sockets`, or all of them if the list is empty or names a missing socket.
    pub(crate) fn processors(&self, sockets: &[u32]) -> Vec<usize> {
        let all = sockets.is_empty() || !self.missing(sockets).is_empty();
        let chosen = self.0.iter().filter(|processor| all || sockets.contains(&processor.socket));
        chosen.map(|processor| processor.id).collect()
    }

    fn missing(&self, sockets: &[u32]) -> BTreeSet<u32> {
        let count = self.sockets();
        sockets.iter().copied().filter(|socket| *socket >= count).collect()
    }

    pub(crate) fn place_caller(&self, placement: &Placement) -> Pinning {
        let (sockets, worked) = match placement {
            Placement::Sockets(sockets) => (sockets, os::restrict_to(&self.processors(sockets))),
            Placement::Pinned { sockets, index } => {
                let choices = self.processors(sockets);
                let position = index.checked_rem(choices.len());
                (sockets, position.is_some_and(|position| os::pin_to(choices[position])))
            }
            _ => {
                // A new thread inherits its parent's mask, which may be a single processor.
                os::restrict_to(&self.processors(&[]));
                return Pinning::default();
            }
        };
        Pinning {
            placed: usize::from(worked),
            failed: usize::from(!worked),
            missing_sockets: self.missing(sockets),
        }
    }
}

impl Location {
    /// Where the host does not say, each processor is a core of one socket.
    fn read(id: usize) -> Self {
        let read = |name: &str| {
            std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{id}/topology/{name}")).ok()
        };
        let package = read("physical_package_id").and_then(|text| text.trim().parse().ok());
        // Core ids can repeat within a package, but a list of siblings names one core.
        let core = read("thread_siblings_list").unwrap_or_else(|| id.to_string());
        Self { id, package: package.unwrap_or(0), core }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of two cores, with siblings numbered side by side and sparse package ids.
    fn two_sockets(allowed: &[usize]) -> Topology {
        let locate =
            |&id: &usize| Location { id, package: id as i64 / 4 * 8, core: (id / 2).to_string() };
        Topology::new(allowed.iter().map(locate).collect())
    }

    #[test]
    fn whole_cores_come_before_siblings() {
        let topology = two_sockets(&[0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!((topology.sockets(), topology.cores()), (2, 4));
        assert_eq!(topology.processors(&[]), [0, 2, 4, 6, 1, 3, 5, 7]);
        assert_eq!(topology.processors(&[1]), [4, 6, 5, 7]);
    }

    #[test]
    fn only_allowed_processors_count() {
        let topology = two_sockets(&[5, 6, 7]);
        assert_eq!((topology.sockets(), topology.cores()), (1, 2));
        assert_eq!(topology.processors(&[0]), [5, 6, 7]);
    }

    #[test]
    fn all_processors_stand_in_for_a_missing_socket() {
        let topology = two_sockets(&[0, 4]);
        assert_eq!(topology.processors(&[1, 2]), [0, 4]);
        assert_eq!(topology.missing(&[1, 2]), BTreeSet::from([2]));
    }
}
