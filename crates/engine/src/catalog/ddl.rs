//! The session that alters tables at `workload.ddl_rate`.

use flushlab_platform::{Nanos, Platform, Semaphore};

use crate::database::Database;
use crate::events;
use crate::transaction::RelationId;

/// Alters a table at even intervals until `stop` is posted. `catch_up` wakes a client's backend.
pub(crate) fn alter_tables<P: Platform>(
    database: &Database<P>,
    stop: &P::Semaphore,
    catch_up: &dyn Fn(usize),
) {
    let (config, start) = (&database.config.catalog, P::now());
    for count in 1_u64.. {
        // The longest run is over long before that, and the simulator's clock ends soon after.
        let offset = Nanos::seconds(1).scaled((count as f64 / config.usage.ddl_rate).min(1e6));
        let pause = (start + offset).saturating_sub(P::now());
        if P::waiting(events::IDLE, || stop.wait_timeout(pause)) {
            return;
        }
        let number = P::random() % u64::from(config.tables.count);
        let table = config.tables.query(number as u32).table;
        let alter = || {
            P::compute(config.usage.cpu_per_ddl);
            database.cache.alter(table, catch_up);
        };
        match config.usage.ddl_locks {
            true => database.relation_locks.exclusively(RelationId::table(table), alter),
            false => alter(),
        }
    }
}
