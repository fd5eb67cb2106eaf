//! The look of each wait event, which is the same in every figure of every experiment.

use flushlab_charts::Shade;
use flushlab_measure::waits;
use sha2::{Digest, Sha256};

/// The commonest events get the plain colours, and the next the same colours striped. To keep
/// published figures valid, add only at the end.
const EVENTS: [&str; 2 * Shade::COLORS] = [
    "LWLock:WALWrite",
    "Lock:transactionid",
    "LWLock:XactSLRU",
    "Client:ClientRead",
    "LWLock:WALInsert",
    "IPC:ProcarrayGroupUpdate",
    "IO:WalSync",
    "LWLock:CatalogCache",
    "LWLock:XidGen",
    "LWLock:XactBuffer",
    "IPC:XactGroupUpdate",
    "IO:DataFileRead",
    "IO:WalWrite",
    "Kernel:PageLock",
    "Timeout:SpinDelay",
    "Lock:tuple",
    "LWLock:BufferContent",
    "IO:SlruRead",
    "LWLock:WALBufMapping",
    "LWLock:ProcArray",
    "IO:WalInitSync",
    "LWLock:BufferMapping",
    "LWLock:LockManager",
    "IO:WalInitWrite",
    "IO:DataFileWrite",
    "IO:DataFileSync",
    "Timeout:CommitDelay",
    "Kernel:PageFault",
];

pub(super) fn of_events(events: &[&String]) -> Vec<Shade> {
    of_labels(events.iter().map(|event| waits::label(event)))
}

/// A shade for each event. One that is not listed gets its own from its name, and moves on only
/// if another of these has that already.
pub(crate) fn of_labels(labels: impl Iterator<Item = String>) -> Vec<Shade> {
    let spare = Shade::LAYERS - EVENTS.len();
    let mut shades = Vec::new();
    for label in labels {
        let listed = EVENTS.iter().position(|event| event.eq_ignore_ascii_case(&label));
        let start = usize::from(Sha256::digest(&label)[0]);
        let others = (0..spare).map(|step| EVENTS.len() + (start + step) % spare);
        let mut choices = listed.into_iter().chain(others).map(Shade::Color);
        shades.push(choices.find(|shade| !shades.contains(shade)).unwrap_or(Shade::Dark));
    }
    shades
}
