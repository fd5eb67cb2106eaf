//! Each mechanism that differs between versions, seen in the counter or the wait that it changes.

use crate::{assert_near, simulate, wait_share};

const SHORT: &str = "run.shrink=1 run.transactions=4000 workload.protocol=prepared";

#[test]
fn with_checksums_a_reader_logs_one_image_of_each_page_that_it_hints() {
    let reader = format!("{SHORT} workload.script=select-only workload.accounts=6100");
    let logged = |more: &str| {
        let counters = simulate(&format!("{reader} {more} run.verify=replay")).counters;
        (counters["hint_records"], counters["page_images"])
    };
    assert_eq!(logged("workload.table_state=unhinted buffers.checksums=on"), (100, 100));
    assert_eq!(
        logged("workload.table_state=unhinted buffers.checksums=on wal.full_page_writes=off"),
        (100, 0)
    );
    assert_eq!(logged("workload.table_state=unhinted buffers.checksums=off"), (0, 0));
    assert_eq!(logged("workload.table_state=fresh buffers.checksums=on"), (0, 0));
}

#[test]
fn a_hints_image_spares_the_update_its_own() {
    let [without, with] = ["off", "on"].map(|checksums| {
        let aged = "workload.scale=2 workload.table_state=aged run.verify=replay";
        simulate(&format!("{SHORT} {aged} buffers.checksums={checksums}")).counters
    });
    assert!(with["hint_records"] > 1000, "{with:?}");
    assert_near(with["page_images"] as f64, without["page_images"] as f64, 0.02);
}

#[test]
fn dense_snapshots_cost_a_reader_the_same_among_any_number_of_backends() {
    let cpu = |dense, clients| {
        let load = "workload.script=select-only workload.rate=20000 hardware.cpu.miss_exposure=0";
        let text =
            format!("{SHORT} {load} workload.clients={clients} proc_array.dense_snapshots={dense}");
        simulate(&text).metrics["cpu_us_per_txn"]
    };
    assert_near(cpu("on", 400), cpu("on", 40), 0.05);
    assert!(cpu("off", 400) > 1.3 * cpu("off", 40));
}

#[test]
fn a_wal_writer_that_is_not_woken_for_each_page_writes_larger_pieces() {
    let writes = |each_page| {
        let load = "workload.clients=4 workload.scale=4 wal.synchronous_commit=off";
        simulate(&format!("{SHORT} {load} wal.writer_wakes_each_page={each_page}")).counters["wal_writes"]
    };
    assert!(writes("on") > 5 * writes("off"), "{} against {}", writes("on"), writes("off"));
}

#[test]
fn version_17s_atomics_let_many_committers_go_faster() {
    let tps = |atomic: &str| {
        let keys = ["atomic_positions", "atomic_insert_progress", "remember_insertions"];
        let keys = keys.map(|key| format!("wal.{key}={atomic}")).join(" ");
        let load = "workload.script=wal-append workload.clients=128 workload.cpu_per_txn=20us";
        let text = format!(
            "run.shrink=1 run.transactions=38400 hardware.cpu.cores_per_socket=64 {load} {keys}"
        );
        simulate(&text).metrics["tps"]
    };
    assert!(tps("on") > 1.1 * tps("off"), "{} against {}", tps("on"), tps("off"));
}

#[test]
fn waiters_for_the_extension_lock_get_pages_in_bulk() {
    let extended = |policy| {
        let load = "workload.script=simple-update workload.clients=64 hardware.kernel.new_cache_page=200us";
        let text = format!(
            "{SHORT} {load} run.transactions=640 run.verify=replay buffers.extension={policy}"
        );
        simulate(&text).counters["pages_extended"]
    };
    assert!(extended("twenty-per-waiter") > 2 * extended("single"));
}

#[test]
fn only_writers_other_than_the_checkpointer_queue_sync_requests() {
    let load = "workload.scale=2 buffers.size=8MiB checkpoint.timeout=100ms";
    let counters = simulate(&format!("{SHORT} {load}")).counters;
    let by_others = counters["buffer_writes_by_backends"] + counters["buffer_writes_by_bgwriter"];
    assert!(counters["buffer_writes"] > by_others + 100, "{counters:?}");
    assert_near(
        counters["sync_requests"] as f64,
        (by_others + counters["pages_extended"]) as f64,
        0.01,
    );
}

#[test]
fn a_deferred_sync_leaves_an_evicted_clog_page_to_the_checkpointer() {
    let syncing = |deferred| {
        let load = "workload.script=simple-update workload.table_state=aged workload.scale=300 clog.buffers=4";
        let start = "workload.clients=4 workload.first_xid=4096000 wal.synchronous_commit=off run.transactions=34000";
        let report = simulate(&format!("{SHORT} {load} {start} clog.deferred_sync={deferred}"));
        assert!(report.counters["clog_page_writes"] > 0);
        wait_share(&report, "IO:SlruSync")
    };
    assert!(syncing("off") > 0.0);
    assert_eq!(syncing("on"), 0.0);
}

#[test]
fn keeping_two_cycles_makes_each_shorter() {
    let checkpoints = |kept| {
        let load = "workload.script=wal-append workload.record_size=8KiB wal.segment_size=128KiB";
        let limits = "checkpoint.max_wal_size=1920KiB checkpoint.completion_target=0.5";
        simulate(&format!("{SHORT} {load} {limits} checkpoint.cycles_kept={kept}")).counters["checkpoints"]
            as f64
    };
    // Fifteen segments are divided by 1.5 or by 2.5.
    assert_near(checkpoints(2) / checkpoints(1), 10.0 / 6.0, 0.08);
}
