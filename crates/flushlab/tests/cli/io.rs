//! The workload `io` through the command: what it refuses, and how long a job runs.

use crate::Desk;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write(
        "job.toml",
        "[base]\nworkload.script = \"io\"\nrun = { budget = 1000, repeats = 1 }\n",
    );
    desk
}

/// `keys` are under `workload.io`, unless they have a dot.
fn command(keys: &str) -> String {
    let flag =
        |key: &str| format!(" --set {}{key}", if key.contains('.') { "" } else { "workload.io." });
    format!("run job.toml --out out{}", String::from_iter(keys.split(' ').map(flag)))
}

#[test]
fn a_job_that_means_nothing_is_an_error_that_names_its_key() {
    let desk = desk();
    for (keys, key) in [
        ("block_size=1000B", "block_size"),
        ("size=4KiB workload.clients=2", "size"),
        ("api=io-uring depth=4 batch=8", "batch"),
        ("api=io-uring depth=4 workload.rate=100", "depth"),
        ("api=io-uring iopoll=on direct=off", "direct"),
        ("operation=write durability=linked-sync", "durability"),
        ("api=io-uring depth=4096 block_size=2MiB", "block_size"),
    ] {
        let (_, said) = desk.expect(2, &command(keys));
        assert!(said.contains(&format!("workload.io.{key}")), "{keys}: {said}");
    }
}

#[test]
fn a_job_that_the_machine_cannot_do_is_unsupported_with_the_reason() {
    let desk = desk();
    for (keys, platform, reason) in [
        ("api=pmem", "sim", "not on persistent memory"),
        ("api=mmap hardware.wal_device.model=optane-pmem", "sim", "with DAX"),
        ("block_size=512B", "sim", "whole blocks of 4096"),
        ("api=userspace-nvme depth=1024", "sim", "1023 commands"),
        ("api=userspace-nvme workload.clients=31", "sim", "only 30 queue pairs"),
        ("api=io-uring passthrough=on hardware.filesystem.kind=btrfs", "sim", "passthrough"),
        ("api=userspace-nvme", "native", "--destroy-nvme"),
    ] {
        desk.expect(0, &format!("{} --on {platform}", command(keys)));
        let row = &desk.rows("out/results.csv")[0];
        assert_eq!(row["status"], "unsupported", "{keys}");
        assert!(
            row["reason"].starts_with("workload.io.api") && row["reason"].contains(reason),
            "{row:?}"
        );
    }
}

#[test]
fn buffered_writes_last_until_the_device_has_held_them_back() {
    let desk = desk();
    let machine = "hardware.memory.size=8GiB hardware.wal_device.write_bandwidth=100MiB";
    let job =
        "operation=write direct=off durability=none pattern=sequential size=4GiB block_size=64KiB";
    desk.expect(0, &command(&format!("{job} {machine} run.duration=20s")));
    let row = &desk.rows("out/results.csv")[0];
    let mib_per_s = row["bandwidth_bytes_per_s"].parse::<f64>().unwrap() / f64::from(1 << 20);
    // The device's rate, and the dirty data that is left at the end.
    assert!((100.0..200.0).contains(&mib_per_s), "{mib_per_s}");
    assert_eq!(row["shrink"], "32");
}
