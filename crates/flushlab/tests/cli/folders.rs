//! No command loses what it finds in its output folder.

use super::Desk;

const SMALL: &str = r#"
[base]
workload = { script = "wal-append", clients = 2 }
run = { transactions = 40, shrink = 1, repeats = 1 }
buffers.size = "1MiB"
wal.segment_size = "1MiB"
[variants."a,b"]
[variants.c]
wal.io = "fsync"
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("small.toml", SMALL);
    desk
}

#[test]
fn measurements_are_not_replaced_by_anything_else() {
    let desk = desk();
    desk.write("table.csv", "clients,tps\n1,100\n");
    desk.expect(0, "run small.toml --on native --out real");
    desk.expect(0, "run small.toml --on native --shard 1/1 --out real");
    desk.write("real/shard-1-of-2.json", "{}");
    let before = desk.files("real");
    for command in [
        "run small.toml",
        "reproduce small.toml",
        "import table.csv",
        "run small.toml --shard 1/1",
        "run small.toml --shard 1/2",
    ] {
        desk.expect(2, &format!("{command} --out real"));
    }
    assert!(desk.files("real") == before);
}

#[test]
fn a_file_that_was_edited_is_neither_replaced_nor_removed() {
    let desk = desk();
    desk.write("table.csv", "clients,tps\n1,100\n");
    desk.expect(0, "run small.toml --out out");
    desk.write("out/tps.svg", "touched up");
    assert!(desk.expect(2, "run small.toml --out out").1.contains("tps.svg has changed"));
    desk.expect(0, "import table.csv --out out");
    assert_eq!(desk.read("out/tps.svg"), "touched up");
    assert!(!desk.path("out/tps.png").exists());
}

#[test]
fn traces_of_short_runs_gather_in_one_folder() {
    let desk = desk();
    desk.expect(0, "trace small.toml --only variant=a,b --out traces");
    desk.expect(0, "trace small.toml --only variant=c --out traces");
    assert!(
        ["a-b", "c"].iter().all(|name| desk.path(&format!("traces/{name}.trace.json")).exists())
    );
}
