//! Page faults: their counts, and that they are why the mapped log loses.

use flushlab_native::Host;

use crate::{assert_near, run_natively, scratch, simulate, wait_share};

#[test]
fn simulated_counts_equal_this_hosts_on_ext4() {
    let filesystem = Host::inspect(scratch()).unwrap().filesystem;
    if filesystem.as_deref() != Some("ext4") {
        return eprintln!(
            "skipped: the model is of ext4, and the build folder is on {filesystem:?}"
        );
    }
    for populate in ["off", "on"] {
        let text = format!("workload.script=mmap-faults workload.populate={populate}");
        let (simulated, real) = (simulate(&text).metrics, run_natively(&text).metrics);
        for step in ["map", "load", "first_store", "second_store", "store_after_msync"] {
            let [simulated, real] =
                [&simulated, &real].map(|metrics| metrics[&format!("faults_{step}")]);
            assert!(
                (simulated - real).abs() <= 4.0 + 0.02 * real,
                "{step}: {simulated} simulated, {real} real"
            );
        }
    }
}

#[test]
fn the_mapped_log_loses_by_its_faults() {
    let text = "workload.scale=100 workload.clients=16 workload.protocol=prepared buffers.size=4GiB buffers.prewarm=on \
        hardware.cpu.cores_per_socket=16 run.server_sockets=0 run.client_sockets=1 wal.full_page_writes=off \
        run.shrink=100 run.transactions=800000";
    let (written, mapped) = (simulate(text), simulate(&format!("{text} wal.io=mmap")));
    let free = simulate(&format!("{text} wal.io=mmap hardware.kernel.write_protect_fault=0"));
    let threads = simulate(&format!("{text} wal.io=mmap run.backends=threads"));
    let loss =
        |report: &flushlab_engine::Report| 1.0 - report.metrics["tps"] / written.metrics["tps"];

    assert_eq!(written.metrics["minor_faults_per_txn"], 0.0);
    assert_near(mapped.metrics["minor_faults_per_txn"], 4.5, 0.2);
    assert!(wait_share(&mapped, "Kernel:PageLock") > 0.02);
    assert!(
        loss(&mapped) > 0.15 && loss(&free) < loss(&mapped) / 2.0,
        "{} and {}",
        loss(&mapped),
        loss(&free)
    );
    assert!(threads.metrics["minor_faults_per_txn"] < mapped.metrics["minor_faults_per_txn"] / 2.0);
}
