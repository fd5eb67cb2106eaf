//! Paths that a machine may lack, and `doctor`.

use serde_json::Value as Json;

use crate::Desk;

const APPEND: &str = "[base]\nworkload.script = 'wal-append'\nrun.transactions = 50\nrun.shrink = 1\n\
    run.repeats = 1\nwal.segment_size = '1MiB'";

/// The `status` of the one point, and all that was said.
fn status(desk: &Desk, flags: &str) -> (String, String) {
    desk.write("append.toml", APPEND);
    let (stdout, stderr) = desk.expect(0, &format!("run append.toml --out out {flags}"));
    let status = cell(desk, "status");
    std::fs::remove_dir_all(desk.path("out")).unwrap();
    (status, stdout + &stderr)
}

fn cell(desk: &Desk, column: &str) -> String {
    let table = desk.read("out/results.csv");
    let rows: Vec<_> = table.lines().collect();
    let mut cells = rows[0].split(',').zip(rows[1].split(','));
    cells.find(|(name, _)| *name == column).unwrap().1.to_owned()
}

#[test]
fn pmem_on_a_block_device_is_unsupported_unless_emulated_and_then_said_not_to_be_durable() {
    let desk = Desk::new();
    let (refused, said) = status(&desk, "--set wal.io=pmem");
    assert!(refused == "unsupported" && said.contains("optane-pmem"), "{said}");
    let (emulated, said) = status(&desk, "--set wal.io=pmem --set wal.pmem.emulate=on");
    assert!(emulated == "ok" && said.contains("NOT DURABLE"), "{said}");
}

#[test]
fn the_doctor_agrees_with_native_runs_and_leaves_nothing_behind() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("scratch")).unwrap();
    let report: Json =
        serde_json::from_str(&desk.expect(0, "doctor --scratch scratch --json").0).unwrap();
    assert_eq!(std::fs::read_dir(desk.path("scratch")).unwrap().count(), 0);
    for path in ["direct", "io-uring", "pmem"] {
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == format!("wal.io = {path}")).unwrap();
        let (found, said) =
            status(&desk, &format!("--on native --scratch scratch --set wal.io={path}"));
        assert_eq!(found, if check["status"] == "yes" { "ok" } else { "unsupported" }, "{said}");
        assert!(said.contains(check["detail"].as_str().unwrap()), "{check}: {said}");
    }
    assert!(desk.expect(2, "doctor --scratch missing").1.contains("missing"));
}

#[test]
fn the_stacked_layers_add_up_to_the_commit() {
    const LAYERS: [&str; 6] =
        ["device", "wakeup", "block_layer", "filesystem", "system_call", "log"];
    let (desk, names) = (Desk::new(), LAYERS.map(|layer| format!("commit_{layer}_us")));
    let figure = format!("[[figures]]\nname = 'layers'\nkind = 'stacked'\nmetrics = {names:?}");
    desk.write("layers.toml", &format!("{APPEND}\nwal.io = 'io-uring'\n{figure}"));
    desk.expect(0, "run layers.toml --out out");
    let metric = |name: &str| cell(&desk, name).parse::<f64>().unwrap();
    let parts = names.map(|name| metric(&name));
    assert!(parts.iter().all(|&part| part > 0.0), "{parts:?}");
    assert!((parts.iter().sum::<f64>() / metric("commit_us") - 1.0).abs() < 1e-3);
    assert!(desk.read("out/layers.svg").contains("Interrupt and wake-up"));
}
