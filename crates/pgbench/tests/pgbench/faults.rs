//! Page faults: their counts, and that they are why the mapped log loses.

use flushlab_measure::Measurement;

use crate::{assert_near, simulate, wait_share};

const FILE_SIZE: usize = 16 << 20;
const STEPS: [&str; 5] = ["map", "load", "first_store", "second_store", "store_after_msync"];

/// The faults of each step.
fn count(run: fn(&str) -> Measurement, populate: &str) -> [f64; 5] {
    let text = format!(
        "workload.script=mmap-faults workload.file_size={FILE_SIZE}B workload.populate={populate}"
    );
    let metrics = run(&text).metrics;
    STEPS.map(|step| metrics[&format!("faults_{step}")])
}

/// A read fault maps 16 pages. A store faults on each page that is clean.
#[test]
fn the_model_takes_linuxs_faults() {
    let pages = (FILE_SIZE / 4096) as f64;
    assert_eq!(count(simulate, "off"), [0.0, pages / 16.0, pages, 0.0, pages]);
    assert_eq!(count(simulate, "on"), [pages / 16.0, 0.0, pages, 0.0, pages]);
}

/// Only Linux counts a thread's faults.
#[cfg(target_os = "linux")]
#[test]
fn this_host_takes_the_faults_of_its_filesystem() {
    use flushlab_native::{Host, Native};
    use flushlab_platform::Platform;

    /// A real thread also faults on its own code and heap now and then.
    const STRAY: f64 = 4.0;

    let filesystem = Host::inspect(crate::scratch()).unwrap().filesystem;
    let pages = (FILE_SIZE / Native::page_size()) as f64;
    for populate in ["off", "on"] {
        let real = count(crate::run_natively, populate);
        let [map, load, first_store, second_store, store_after_msync] = real;
        let found = format!("{real:?} on {filesystem:?}, with populate {populate}");

        // On any filesystem, one step maps the pages, and a dirty page takes no fault.
        let [mapping, other] = if populate == "on" { [map, load] } else { [load, map] };
        assert!(mapping > STRAY && other <= STRAY && second_store <= STRAY, "{found}");
        assert!(real.iter().all(|&faults| faults <= 1.02 * pages + STRAY), "{found}");

        match filesystem.as_deref() {
            Some("ext4") if Native::page_size() == 4096 => {
                let simulated = count(simulate, populate);
                let is_near = |(simulated, real): (&f64, f64)| {
                    (simulated - real).abs() <= STRAY + 0.02 * real
                };
                assert!(simulated.iter().zip(real).all(is_near), "{simulated:?} against {found}");
            }
            Some("ext4" | "xfs" | "btrfs") => {
                assert!(first_store > STRAY && store_after_msync > STRAY, "{found}");
            }
            // Nothing is ever written back, so no page is write-protected.
            Some("tmpfs" | "ramfs") => assert!(store_after_msync <= STRAY, "{found}"),
            _ => {}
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
    let loss = |report: &Measurement| 1.0 - report.metrics["tps"] / written.metrics["tps"];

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
