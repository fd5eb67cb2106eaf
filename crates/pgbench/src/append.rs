//! The workload `wal-append`: each backend appends a record and commits it, with no client and no table.

use std::io;

use flushlab_engine::Backend;
use flushlab_platform::{Mark, Platform};
use flushlab_settings::{Bytes, section};

use crate::plan::Plan;

section! {
    pub(crate) struct Append in "workload" {
        /// The size of a record's body.
        record_size: Bytes = "256B", within "0" to "16MiB";
    }
}

/// What one backend appends. Making it takes a real thread time, so it comes before the start.
pub(crate) fn record_body<P: Platform>(plan: &Plan) -> Vec<u8> {
    let size = if plan.script.has_statements() { 0 } else { plan.record_size.0 };
    (0..size).map(|_| P::random() as u8).collect()
}

pub(crate) fn append<P: Platform>(
    plan: &Plan,
    backend: &mut Backend<'_, P>,
    body: &[u8],
) -> io::Result<()> {
    P::mark(Mark::TransactionBegins);
    backend.append(plan.costs.per_transaction, body)
}
