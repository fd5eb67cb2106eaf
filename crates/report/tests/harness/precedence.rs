//! Which points there are, and which value each key has in them.

use serde_json::{Value as Json, json};

use crate::mock::{Bench, TWO_PATHS};

fn column(results: &Json, key: &str) -> Json {
    let points = results["points"].as_array().unwrap().iter();
    points
        .map(|point| point["settings"].get(key).unwrap_or(&results["settings"][key]).clone())
        .collect()
}

#[test]
fn each_layer_overrides_the_one_below() {
    let cores = |file: &str, flags| column(&Bench::new(file).json(flags), "hardware.cpu.cores");
    let base = "[base]\nhardware.cpu.cores = 2\n";
    let case = format!("{base}[cases.a]\nhardware.cpu.cores = 3\n");
    let variant = format!("{case}[variants.a]\nhardware.cpu.cores = 5");
    assert_eq!(cores("", ""), json!([100]));
    assert_eq!(cores(base, ""), json!([2]));
    assert_eq!(cores(&case, ""), json!([3]));
    assert_eq!(cores(&format!("{case}[sweep]\nhardware.cpu.cores = [4]"), ""), json!([4]));
    assert_eq!(cores(&variant, ""), json!([5]));
    assert_eq!(cores(&variant, "--set hardware.cpu.cores=6,7"), json!([6, 7]));
}

#[test]
fn a_device_supplies_what_is_not_set_at_or_above_its_chooser() {
    let device = |file: &str, flags| {
        let results = Bench::new(file).json(flags);
        json!(
            ["latency", "depth"]
                .map(|key| results["settings"][format!("hardware.wal_device.{key}")].clone())
        )
    };
    assert_eq!(device("", ""), json!(["20us", 8]));
    let file = "[base]\nhardware.wal_device = { model = 'disk', latency = '7ms' }";
    assert_eq!(device(file, ""), json!(["7ms", 2]));
    assert_eq!(device(file, "--set hardware.wal_device.model=flash"), json!(["20us", 32]));
    assert_eq!(device("", "--set hardware.wal_device.model=shared"), json!(["1us", 8]));
}

#[test]
fn a_machine_extends_another_and_provenance_reaches_the_results() {
    let bench = Bench::new("machine = 'sub/mine.toml'");
    bench.write("sub/mine.toml", "extends = 'skylake-2s'\n[wal_device]\nmodel = 'drive.toml'");
    bench.write("sub/drive.toml", "[device]\nlatency = { value = '3us', measured = 'fio' }");
    let results = bench.json("");
    let constants = results["machines"][0]["constants"].as_array().unwrap();
    let expected = [
        json!({ "key": "hardware.cpu.cores", "value": 100, "provenance": "sourced", "note": "a data sheet" }),
        json!({ "key": "hardware.wal_device.latency", "value": "3us", "provenance": "measured", "note": "fio" }),
    ];
    assert!(expected.iter().all(|constant| constants.contains(constant)), "{constants:?}");
}

#[test]
fn flags_and_exclusions_choose_the_points() {
    let bench = Bench::new(&format!(
        "{TWO_PATHS}[[exclude]]\nvariant = 'slow'\nworkload.clients = [10, 20]"
    ));
    let clients = |flags| column(&bench.json(flags), "workload.clients");
    assert_eq!(clients(""), json!([10, 20, 50, 50]));
    assert_eq!(clients("--only variant=fast --only workload.clients=10,50"), json!([10, 50]));
    assert_eq!(clients("--set workload.clients=7"), json!([7, 7]));
    assert_eq!(clients("--quick"), json!([10, 50, 50]));
    assert_eq!(clients("--quick --only workload.clients=20"), json!([20]));
    assert_eq!(bench.json("--quick")["settings"]["run.repeats"], 1);
    let lists = Bench::new("").json("--set workload.sockets=[0,1],2");
    assert_eq!(column(&lists, "workload.sockets"), json!([[0, 1], [2]]));
}
