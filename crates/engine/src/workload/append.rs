//! The log alone: each backend appends a record and commits it, with no client and no table.

use std::io;

use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::measure::{Meter, Stopwatch};

pub(crate) fn append<P: Platform>(
    backend: &mut Backend<'_, P>,
    stopwatch: &mut Stopwatch<P>,
    meter: &mut Meter<P>,
) -> io::Result<()> {
    let plan = &backend.database.plan;
    let body: Vec<_> = (0..plan.workload.record_size.0).map(|_| P::random() as u8).collect();
    let mut quota = plan.quota(backend.slot);
    let mut started = stopwatch.lap(None, &mut quota);
    while started.is_some() {
        P::compute(plan.costs.per_transaction);
        let end = backend.log.opaque(&body)?;
        backend.log.wal.commit(end)?;
        meter.end_transaction(backend);
        started = stopwatch.lap(started, &mut quota);
    }
    Ok(())
}
