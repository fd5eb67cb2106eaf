//! `wal.io = "userspace-nvme"` through the command. Real controllers are met only in `.ci/guest`.

use crate::Desk;

const RAW: &str = r#"
[base]
wal.io = "userspace-nvme"
wal.segment_size = "64KiB"
workload.script = "wal-append"
workload.record_size = "4KiB"
workload.clients = 2
run = { transactions = 100, shrink = 1, repeats = 1, verify = "log" }
"#;

fn column(desk: &Desk, out: &str, name: &str) -> Vec<String> {
    desk.rows(&format!("{out}/results.csv")).iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_simulated_run_needs_an_nvme_drive_of_its_own_with_room() {
    let desk = Desk::new();
    desk.write("raw.toml", RAW);
    let models = "hardware.wal_device.model=optane-ssd,hdd,optane-pmem,shared";
    desk.expect(0, &format!("run raw.toml --set {models} --out models"));
    assert_eq!(
        column(&desk, "models", "status"),
        ["ok", "unsupported", "unsupported", "unsupported"]
    );
    assert_eq!(column(&desk, "models", "wal_records_verified")[0], "100");
    desk.expect(0, "run raw.toml --set hardware.wal_device.capacity=256KiB --out full");
    assert_eq!(column(&desk, "full", "status"), ["disk-full"]);
}

#[test]
fn a_native_run_takes_no_controller_unasked() {
    let desk = Desk::new();
    desk.write("raw.toml", RAW);
    desk.expect(0, "run raw.toml --on native --out unnamed");
    assert_eq!(column(&desk, "unnamed", "status"), ["unsupported"]);
    assert!(column(&desk, "unnamed", "reason")[0].contains("--destroy-nvme ADDRESS"));
    for command in ["--destroy-nvme yes", "--set wal.nvme.address=/dev/nvme0"] {
        let (_, said) = desk.expect(2, &format!("run raw.toml {command}"));
        assert!(said.contains("not a PCI address"), "{said}");
    }
}
