//! No command loses what it finds in its output folder.

use std::collections::BTreeMap;
use std::fs;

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

/// A folder's files, without the lock.
fn contents(desk: &Desk, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = desk.files(folder);
    files.remove(".flushlab-lock");
    files
}

#[test]
fn measurements_make_way_for_new_ones_and_stay_whole() {
    let desk = desk();
    desk.write("other.toml", &format!("metrics = ['latency_mean_ms']\n{SMALL}"));
    desk.expect(0, "run small.toml --on native --shard 1/1 --out parts");
    desk.expect(0, "run small.toml --on native --out real");
    let commands = ["run small.toml --on native", "run other.toml --on native", "merge parts"];
    for (number, command) in (1..).zip(commands) {
        let before = contents(&desk, "real");
        let (_, told) = desk.expect(0, &format!("{command} --out real"));
        let earlier = format!("real/earlier/{number}");
        assert!(told.contains(&format!("are now in {earlier}.")), "{told}");
        assert!(contents(&desk, &earlier) == before, "{command}");
        assert!(desk.files("real")["results.json"] != before["results.json"]);
    }
    desk.expect(0, "compare real/earlier/1 real");
    desk.expect(0, "plot real/earlier/2");
    let (_, refusal) = desk.expect(2, "plot real/earlier/1 --format svg --out real");
    assert!(refusal.contains("holds other measurements"), "{refusal}");

    desk.expect(0, "run small.toml --on native");
    let (_, told) = desk.expect(0, "run small.toml --on native");
    let (_, earlier) = told.split_once("are now in ").expect("the place is told");
    desk.expect(0, &format!("compare {}", earlier.split_once(".\n").unwrap().0));
}

#[test]
fn an_import_is_kept_and_its_command_can_be_pasted() {
    let desk = desk();
    desk.write(
        "disk.json",
        include_str!("../../../import/tests/samples/fio_8k_fdatasync_overwrite.json"),
    );
    desk.write("table.csv", "clients,tps\n1,100\n");
    let (_, told) = desk.expect(0, "import disk.json --out it's");
    assert!(told.contains(r"--machine 'it'\''s/machine.toml'"), "{told}");
    let before = contents(&desk, "it's");
    desk.expect(0, "import table.csv --out it's");
    assert!(contents(&desk, "it's/earlier/1") == before);
}

#[test]
fn a_validation_and_a_calibration_make_way_whole() {
    let desk = desk();
    let validate = "validate --quick --scratch s --out v";
    let all = |root: &str| {
        ["", "/measured", "/simulated"].map(|side| contents(&desk, &format!("{root}{side}")))
    };
    desk.expect(0, validate);
    let first = all("v");
    desk.expect(2, "validate --postgres --scratch s --out v --set no.such=1");
    assert!(all("v") == first);
    let (_, told) = desk.expect(0, validate);
    assert!(told.contains("are now in v/earlier/1."), "{told}");
    assert!(all("v/earlier/1") == first && !desk.path("v/measured/earlier").exists());

    let (table, machine) = (desk.read("v/validation.csv"), desk.read("v/machine.toml"));
    desk.expect(0, "plot v");
    assert_eq!(desk.read("v/validation.csv"), table);
    desk.expect(0, "run small.toml --out v");
    assert_eq!(desk.read("v/earlier/2/validation.csv"), table);

    desk.write("host.toml", &machine);
    let (_, told) = desk.expect(0, "calibrate --quick --scratch s --out host.toml");
    assert!(told.contains("is now in host.earlier-1.toml."), "{told}");
    assert_eq!(desk.read("host.earlier-1.toml"), machine);
}

#[test]
fn no_command_writes_an_absolute_path() {
    let desk = desk();
    desk.write(
        "disk.json",
        include_str!("../../../import/tests/samples/fio_8k_fdatasync_overwrite.json"),
    );
    desk.write("table.csv", "clients,tps,watts\n2,100,60\n");
    let root = desk.0.path().to_str().unwrap();
    desk.write(
        "judged.toml",
        &format!("{SMALL}[[published]]\ntable = '{root}/out/import'\nwhere.variant = 'c'"),
    );
    for command in [
        "import @/table.csv @/disk.json --out @/out/import",
        "run @/judged.toml --machine @/out/import/machine.toml --out @/out/sim",
        "run @/out/sim/results.json --out @/out/again",
        "run @/small.toml --on native --scratch @/s --shard 1/1 --out @/out/parts",
        "merge @/out/parts --out @/out/native",
        "plot @/out/native @/out/import --out @/out/plot",
        "reproduce @/small.toml --out @/out/report",
        "trace @/small.toml --machine @/mine.toml --out @/out/traces",
        "validate --measured @/out/native --machine @/mine.toml --out @/out/validation",
    ] {
        desk.expect(0, &command.replace('@', root));
    }
    assert_eq!(desk.read("out/again/results.json"), desk.read("out/sim/results.json"));
    let name = desk.0.path().file_name().unwrap().to_str().unwrap();
    let mut paths = vec![desk.path("out")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            assert!(!text.contains(name), "{}", path.display());
        }
    }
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
