//! The workload `wal-append`: each backend appends a record and commits it, with no client and no table.

use std::io;

use flushlab_engine::Backend;
use flushlab_platform::{Mark, Platform};
use flushlab_settings::{Bytes, section};
use flushlab_workload::meters::Stopwatch;
use flushlab_workload::{Arrivals, Schedule};

use crate::measure::BackendMeter;
use crate::plan::Plan;

section! {
    pub(crate) struct Append in "workload" {
        /// The size of a record's body.
        record_size: Bytes = "256B", within "0" to "16MiB";
    }
}

/// What one backend appends. Making it takes a real thread time, so it comes before the start.
pub(crate) fn record_body<P: Platform>(plan: &Plan) -> Vec<u8> {
    (0..plan.record_size.0).map(|_| P::random() as u8).collect()
}

pub(crate) fn append<P: Platform>(
    (plan, schedule): (&Plan, &Schedule),
    (number, backend): (usize, &mut Backend<'_, P>),
    body: &[u8],
    stopwatch: &mut Stopwatch<P>,
    meter: &mut BackendMeter<P>,
) -> io::Result<()> {
    let mut quota = schedule.quota(number);
    let mut arrivals = Arrivals::new::<P>(schedule, 1);
    let mut started = None;
    while stopwatch.lap(started, &mut quota) {
        started = stopwatch.await_arrival(arrivals.as_mut());
        if started.is_none() {
            break;
        }
        P::mark(Mark::TransactionBegins);
        backend.append(plan.costs.per_transaction, body)?;
        meter.end_transaction(backend);
    }
    Ok(())
}
