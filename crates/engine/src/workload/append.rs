//! The log alone: each backend appends a record and commits it, with no client and no table.

use std::io;

use flushlab_platform::{Mark, Nanos, Platform};

use super::arrivals::Arrivals;
use crate::backend::Backend;
use crate::events;
use crate::measure::{CommitStart, Meter, Start, Stopwatch};
use crate::plan::Plan;

/// What one backend appends. Making it takes a real thread time, so it comes before the start.
pub(crate) fn record_body<P: Platform>(plan: &Plan) -> Vec<u8> {
    (0..plan.workload.record_size.0).map(|_| P::random() as u8).collect()
}

pub(crate) fn append<P: Platform>(
    backend: &mut Backend<'_, P>,
    body: &[u8],
    stopwatch: &mut Stopwatch<P>,
    meter: &mut Meter<P>,
) -> io::Result<()> {
    let database = backend.database;
    let plan = &database.plan;
    let (mut quota, mut started) = (plan.quota(backend.slot), None);
    let mut arrivals = Arrivals::new::<P>(plan, 1);
    while stopwatch.lap(started, &mut quota) {
        started = Some(match arrivals.as_mut().map(Arrivals::next::<P>) {
            None => Start { due: P::now(), lag: Nanos::ZERO },
            // It is as idle as a backend whose client has nothing to ask.
            Some(due) if P::waiting(events::CLIENT_READ, || stopwatch.sleep_until(due)) => {
                Start { due, lag: P::now() - due }
            }
            Some(_) => break,
        });
        P::mark(Mark::TransactionBegins);
        database.transactions.set_appending(backend.slot, true);
        P::compute(plan.costs.per_transaction);
        let start = CommitStart::now::<P>();
        let end = backend.log.opaque(body)?;
        backend.log.wal.commit(end)?;
        backend.counts.commits.end::<P>(start);
        database.transactions.set_appending(backend.slot, false);
        database.checkpoints.logged_up_to(end);
        meter.end_transaction(backend);
    }
    Ok(())
}
