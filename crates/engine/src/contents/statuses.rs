//! Which versions a new transaction would see, by the commit log alone.

use std::io;

use flushlab_clog::{Status, Xid};
use flushlab_platform::Platform;
use rustc_hash::FxHashMap;

use super::invalid;
use crate::page::heap::{Version, XMAX_COMMITTED, XMAX_VOID, XMIN_ABORTED, XMIN_COMMITTED};

pub(super) struct Statuses<P: Platform> {
    clog: flushlab_clog::Session<P>,
    known: FxHashMap<Xid, bool>,
}

impl<P: Platform> Statuses<P> {
    pub(super) fn new(clog: flushlab_clog::Session<P>) -> Self {
        Self { clog, known: FxHashMap::default() }
    }

    pub(super) fn sees(&mut self, version: Version) -> io::Result<bool> {
        let is_standing = version.has_hint(XMAX_VOID) || version.is_lock_only();
        let is_made = version.xmin == Xid::FROZEN
            || self.committed(
                version.xmin,
                version.has_hint(XMIN_COMMITTED),
                version.has_hint(XMIN_ABORTED),
            )?;
        Ok(is_made
            && (is_standing
                || !self.committed(version.xmax, version.has_hint(XMAX_COMMITTED), false)?))
    }

    /// A hint that contradicts the commit log would show a transaction on some pages only.
    fn committed(&mut self, xid: Xid, hints_yes: bool, hints_no: bool) -> io::Result<bool> {
        let committed = match self.known.get(&xid) {
            Some(&known) => known,
            None => {
                let committed = self.clog.status(xid, &mut |_| Ok(()))? == Status::Committed;
                *self.known.entry(xid).or_insert(committed)
            }
        };
        if if committed { hints_no } else { hints_yes } {
            return Err(invalid(format!(
                "a hint and the commit log disagree on transaction {xid}"
            )));
        }
        Ok(committed)
    }
}
