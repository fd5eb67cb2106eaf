//! Wait events: which exist, what older PostgreSQL versions called them, and which show as a blank.
//!
//! Within this crate an event is its metric, such as `wait_share.LWLock.XactSLRU`.

use crate::error::same_name;
use crate::measurement::Wait;
use crate::metrics;

/// What the threads whose time is booked are called, before their number.
pub const BACKEND: &str = "backend";

pub const PREFIX: &str = "wait_share.";
/// The time for which `pg_stat_activity` shows no event.
pub const BLANK: &str = "wait_share.blank";
pub const CPU: &str = "wait_share.CPU.CPU";

/// By type, the events that flushlab books and those in the bundled profiles, as PostgreSQL 18
/// spells them. Versions 13 to 17 differ only in letter case.
const EVENTS: [(&str, &str); 10] = [
    ("Activity", "BgwriterHibernate BgwriterMain CheckpointerMain Idle WalWriterMain"),
    ("BufferPin", "BufferPin"),
    ("CPU", "CPU"),
    ("Client", "ClientRead"),
    (
        "IO",
        "DataFileExtend DataFileFlush DataFileRead DataFileSync DataFileWrite SlruRead SlruSync \
         SlruWrite WalInitSync WalInitWrite WalRead WalSync WalWrite",
    ),
    ("IPC", "CheckpointDelayStart ProcarrayGroupUpdate XactGroupUpdate"),
    ("Kernel", "PageFault PageLock Reclaim"),
    (
        "LWLock",
        "BufferContent BufferMapping CheckpointerComm ControlFile LockFastPath LockManager \
         CatalogCache SInvalRead SInvalWrite \
         ProcArray SubtransBuffer SubtransSLRU WALBufMapping WALInsert WALSegmentMapping WALWrite \
         XactBuffer XactSLRU XidGen",
    ),
    ("Lock", "extend relation transactionid tuple"),
    ("Timeout", "CheckpointWriteDelay CommitDelay SpinDelay"),
];

/// Events as versions 9.6 to 12 named them, and as they are named now.
const RENAMED: [(&str, &str); 18] = [
    ("IPC.ClogGroupUpdate", "IPC.XactGroupUpdate"),
    ("LWLock.CLogControlLock", "LWLock.XactSLRU"),
    ("LWLock.CheckpointerCommLock", "LWLock.CheckpointerComm"),
    ("LWLock.ControlFileLock", "LWLock.ControlFile"),
    ("LWLock.ProcArrayLock", "LWLock.ProcArray"),
    ("LWLock.SInvalReadLock", "LWLock.SInvalRead"),
    ("LWLock.SInvalWriteLock", "LWLock.SInvalWrite"),
    ("LWLock.SubtransControlLock", "LWLock.SubtransSLRU"),
    ("LWLock.WALBufMappingLock", "LWLock.WALBufMapping"),
    ("LWLock.WALWriteLock", "LWLock.WALWrite"),
    ("LWLock.XidGenLock", "LWLock.XidGen"),
    ("LWLock.buffer_content", "LWLock.BufferContent"),
    ("LWLock.buffer_mapping", "LWLock.BufferMapping"),
    ("LWLock.clog", "LWLock.XactBuffer"),
    ("LWLock.lock_manager", "LWLock.LockManager"),
    ("LWLock.proc", "LWLock.LockFastPath"),
    ("LWLock.subtrans", "LWLock.SubtransBuffer"),
    ("LWLock.wal_insert", "LWLock.WALInsert"),
];

/// Waits that flushlab books, with the last major version that is known to show each as a blank.
const BLANK_THROUGH: [(&str, u32); 3] =
    [("IO.WalSync", 11), ("Timeout.CommitDelay", 18), ("Timeout.SpinDelay", 15)];

/// The metrics of the events that need no declaring.
pub fn known() -> impl Iterator<Item = String> {
    let events = EVENTS.iter().flat_map(|(kind, events)| {
        events.split_whitespace().map(move |event| format!("{PREFIX}{kind}.{event}"))
    });
    events.chain([BLANK.to_owned()])
}

/// The old names, as metrics.
pub fn old_names() -> impl Iterator<Item = String> {
    RENAMED.iter().map(|(old, _)| format!("{PREFIX}{old}"))
}

/// The metric for `TYPE.EVENT` or `TYPE:EVENT` in today's words, if not in today's letter case.
pub fn modernise(written: &str) -> String {
    let Some((kind, event)) = written.split_once(['.', ':']) else {
        return format!("{PREFIX}{}", written.trim());
    };
    let name = format!("{}.{}", modern_type(kind), event.trim());
    let renamed = RENAMED.iter().find(|(old, _)| same_name(old, &name));
    format!("{PREFIX}{}", renamed.map_or(&name[..], |(_, new)| new))
}

/// Version 9.6 had two types of lightweight lock.
pub fn modern_type(kind: &str) -> &str {
    let is_old = same_name(kind, "LWLockNamed") || same_name(kind, "LWLockTranche");
    if is_old { "LWLock" } else { kind.trim() }
}

/// What follows `wait_share.`, in any letter case.
pub fn unprefixed(name: &str) -> Option<&str> {
    let (first, rest) = name.split_once('.')?;
    same_name(first, PREFIX.trim_end_matches('.')).then_some(rest)
}

/// An event for people, such as `LWLock:XactSLRU`.
pub fn label(event: &str) -> String {
    match event {
        CPU => "CPU".to_owned(),
        _ => event.trim_start_matches(PREFIX).replacen('.', ":", 1),
    }
}

impl Wait {
    /// A row of `pg_stat_activity` of any version from 9.6, under the names of version 18. A blank
    /// event is the CPU. A blank type is taken from the event, if only one type has it.
    pub fn sampled(wait_event_type: &str, wait_event: &str) -> Self {
        let (kind, event) = (wait_event_type.trim(), wait_event.trim());
        let written = if event.is_empty() {
            CPU.to_owned()
        } else if kind.is_empty() {
            let has_event = |name: &String| name.rsplit('.').next() == Some(event);
            let mut found = known().chain(old_names()).filter(has_event);
            match (found.next(), found.next()) {
                (Some(only), None) => modernise(&only[PREFIX.len()..]),
                _ => format!("{PREFIX}Unknown.{event}"),
            }
        } else {
            modernise(&format!("{kind}.{event}"))
        };
        let metric = known().find(|name| same_name(name, &written)).unwrap_or(written);
        let (kind, event) = metrics::wait_event(&metric).unwrap_or((kind, event));
        Self { wait_event_type: kind.to_owned(), wait_event: event.to_owned(), ..Self::default() }
    }

    pub fn metric(&self) -> String {
        format!("{PREFIX}{}.{}", self.wait_event_type, self.wait_event)
    }
}

/// Whole types and single events, as labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSet(pub Vec<String>);

impl EventSet {
    /// What every version of PostgreSQL shows as a blank.
    pub fn blank() -> Self {
        Self(["CPU", "Kernel"].map(str::to_owned).into())
    }

    /// Adds the waits that a major version has no event for, unless `was_sampled` shows that a patched
    /// build had one.
    pub fn with_blanks_of(mut self, major: u32, was_sampled: impl Fn(&str) -> bool) -> Self {
        for (event, last_major) in BLANK_THROUGH {
            let metric = format!("{PREFIX}{event}");
            if major <= last_major && !was_sampled(&metric) && !self.contains(&metric) {
                self.0.push(label(&metric));
            }
        }
        self
    }

    /// What is no wait inside the server: running, and having nothing to do.
    pub fn not_waiting() -> Self {
        Self(["CPU", "Kernel", "Client", "Activity"].map(str::to_owned).into())
    }

    pub fn contains(&self, event: &str) -> bool {
        let Some((kind, _)) = metrics::wait_event(event) else { return false };
        self.0.iter().any(|member| same_name(member, kind) || same_name(member, &label(event)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_invalidation_locks_have_todays_names() {
        for (kind, old, new) in [
            ("LWLockNamed", "SInvalReadLock", "SInvalRead"),
            ("LWLock", "SInvalWriteLock", "SInvalWrite"),
            ("", "SInvalReadLock", "SInvalRead"),
        ] {
            assert_eq!(Wait::sampled(kind, old).metric(), format!("{PREFIX}LWLock.{new}"));
        }
    }

    #[test]
    fn a_spin_delay_is_blank_before_version_16() {
        let is_blank = |major, was_sampled| {
            let blank = EventSet::blank().with_blanks_of(major, |_| was_sampled);
            blank.contains("wait_share.Timeout.SpinDelay")
        };
        assert!(is_blank(15, false));
        assert!(!is_blank(16, false) && !is_blank(15, true));
    }
}
