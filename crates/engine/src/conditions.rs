//! The parts of the engine that a script uses, as conditions under which keys apply.

use flushlab_settings::Condition;
use flushlab_settings::condition::{above, exceeds, is, is_not, on};

const SCRIPT: &str = "workload.script";
const SERVER_SCRIPTS: [&str; 7] = [
    "tpcb-like",
    "simple-update",
    "select-only",
    "savepoints",
    "touch-relations",
    "wal-append",
    "custom",
];

pub fn script(name: &str) -> Condition {
    is(SCRIPT, [name])
}

/// flushlab's engine runs, and not real PostgreSQL.
pub fn on_engine() -> Condition {
    on(["sim", "native"])
}

/// There are backends, a log and a checkpointer.
pub fn runs_server() -> Condition {
    is(SCRIPT, SERVER_SCRIPTS)
}

/// pgbench sends statements.
pub fn runs_statements() -> Condition {
    is(
        SCRIPT,
        ["tpcb-like", "simple-update", "select-only", "savepoints", "touch-relations", "custom"],
    )
}

pub(crate) fn reads_tables() -> Condition {
    is(SCRIPT, ["tpcb-like", "simple-update", "select-only", "savepoints", "custom"])
}

pub fn writes_tables() -> Condition {
    is(SCRIPT, ["tpcb-like", "simple-update", "savepoints", "custom"])
}

/// Nothing changes a page or the catalog.
pub fn only_reads() -> Condition {
    script("select-only") & is("workload.table_state", ["fresh"]) & is("workload.ddl_rate", ["0"])
}

/// A reader of tables that are not fresh looks xids up, and sets hint bits.
fn reader_sets_hints() -> Condition {
    script("select-only") & is("workload.table_state", ["aged", "unhinted"])
}

pub(crate) fn changes_pages() -> Condition {
    writes_tables() | reader_sets_hints()
}

/// Changes to pages are logged, with their images.
pub fn logs_pages() -> Condition {
    changes_pages() & is("workload.logged", ["on"])
}

/// The clients write to the log.
pub fn writes_log() -> Condition {
    is(SCRIPT, ["tpcb-like", "simple-update", "savepoints", "wal-append", "custom"])
        | reader_sets_hints()
}

/// A checkpoint's limits decide how many segments there are ahead of the log's end.
pub(crate) fn keeps_spare_segments() -> Condition {
    writes_log() & (is("wal.recycle", ["on"]) | is("wal.io", ["mmap", "pmem"]))
}

/// The pool holds tables, or else sizes the log's buffer.
pub(crate) fn uses_pool_size() -> Condition {
    reads_tables() | script("wal-append") & is("wal.buffers", ["auto"])
}

pub fn maps_log() -> Condition {
    writes_log() & is("wal.io", ["mmap", "pmem"])
}

/// Real filesystems and drives may compress too.
pub(crate) fn compresses_rows() -> Condition {
    let images = is_not("wal.compression", ["off"]) & is("workload.logged", ["on"]);
    reads_tables() & (images | on(["native", "postgres"]))
}

pub fn has_several_clients() -> Condition {
    above("workload.clients", "1")
}

/// A backend may have to wait for another's row.
pub(crate) fn has_several_sessions() -> Condition {
    has_several_clients() | is_not("workload.background", ["[]"])
}

/// Transactions set savepoints, as those before a power cut also do.
pub fn has_savepoints() -> Condition {
    is(SCRIPT, ["savepoints", "custom"]) | above("crash.power_cuts", "0")
}

/// An index may have several entries with one key.
pub(crate) fn may_have_duplicates() -> Condition {
    writes_tables() | is_not("workload.setup", ["[]"])
}

pub fn may_shrink() -> Condition {
    runs_server() & is_not("run.shrink", ["1"])
}

/// `run.budget` or `run.real_time` may make the run shorter than its duration.
pub fn may_cut_short() -> Condition {
    may_shrink() | is_not(SCRIPT, SERVER_SCRIPTS) & is("run.transactions", ["auto"])
}

pub fn reconnects() -> Condition {
    runs_statements() & is("workload.reconnect", ["on"])
}

/// The catalog has tables besides pgbench's.
pub(crate) fn has_relations() -> Condition {
    script("touch-relations") | alters_relations()
}

pub(crate) fn alters_relations() -> Condition {
    runs_server() & above("workload.ddl_rate", "0")
}

/// What the engine must do for a key of the log to apply, besides what the log itself asks.
pub(crate) fn of_wal(key: &str) -> Condition {
    match key {
        // Commits of unlogged changes never wait.
        "wal.synchronous_commit" => {
            writes_tables() & is("workload.logged", ["on"]) | script("wal-append")
        }
        "wal.commit_delay" => writes_log() & exceeds("workload.clients", "wal.commit_siblings"),
        _ => writes_log(),
    }
}

/// The same for the commit log.
pub(crate) fn of_clog(key: &str) -> Condition {
    match key {
        "clog.group.most_subtransactions" => has_savepoints(),
        "clog.deferred_sync" => changes_pages() & is("wal.fsync", ["on"]),
        _ => changes_pages(),
    }
}

/// The same for the catalog caches.
pub(crate) fn of_cache(key: &str) -> Condition {
    let misses = is("catalog.prewarm", ["off"])
        | is("workload.reconnect", ["on"])
        | above("workload.ddl_rate", "0")
        | above("catalog.size_limit", "0");
    match key {
        "catalog.cpu_per_row" | "catalog.cpu_per_descriptor" => runs_statements() & misses,
        "cost.catalog.change_cycles" | "cost.catalog.change_lines" => misses,
        "catalog.ring_size" | "cost.catalog.message_cycles" => alters_relations(),
        _ => runs_statements() | alters_relations(),
    }
}
