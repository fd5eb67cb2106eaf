//! Each mistake is named, with its place, before anything runs.

use crate::mock::{Bench, TWO_PATHS};

#[track_caller]
fn assert_says(error: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| error.contains(part)), "{error}\nlacks one of {parts:?}");
}

#[test]
fn mistakes_in_an_experiment_file_have_a_place_and_a_remedy() {
    let cases: &[(&str, &[&str])] = &[
        ("[base]\nworkload.cleints = 4", &["test.toml:2:10", "did you mean `workload.clients`?"]),
        ("[base]\nworkload.clients = 0", &["test.toml:2:20", "outside the limits"]),
        ("[base]\nworkload.cpu = '5MB'", &["test.toml:2:16", "not a unit of time"]),
        ("[base]\nworkload.cpu = 5us", &["test.toml:2:", "go in quotes"]),
        ("[base]\nworkload.path = 'slwo'", &["did you mean `slow`?"]),
        ("[base]\nworkload.clients = [1, 2]", &["takes one value", "[sweep]"]),
        ("[base]\nworkload.clients = 1\n'workload.clients' = 2", &["test.toml:3:1", "set twice"]),
        ("title\u{a0}= 'a'", &["test.toml:1:", "no-break space"]),
        ("[base]\nshared_buffers = '1GB'", &["test.toml:2:1", "is `buffers.size` here"]),
        ("machine = 'flash'", &["is a bundled device", "hardware.wal_device.model"]),
        ("metrics = ['tsp_vs_baseline']", &["did you mean `tps`?"]),
        ("metrics = ['extra + tps_vs_baseline']", &["cannot be in a sum"]),
        ("[sweeep]", &["test.toml:1:2", "did you mean `sweep`?"]),
        ("workload.clients = 4", &["go under [base]"]),
        ("format = 2\nnovelty = 1", &["test.toml:1:10", "format 2"]),
        ("machine = 'skylake-2'", &["test.toml:1:11", "did you mean `skylake-2s`?"]),
        ("machine = 'gone.toml'", &["test.toml:1:11", "cannot read the machine file gone.toml"]),
        ("baseline = 'fats'\n[variants.fast]", &["did you mean `fast`?"]),
        ("metrics = ['tsp']", &["did you mean `tps`?"]),
        ("[sweep]\nworkload.clients = []", &["no values"]),
        ("[sweep]\nworkload.cpu = ['1ms', '1000us']", &["test.toml:2:24", "twice"]),
        (
            "[sweep]\nworkload.clients = [1]\n[variants.a]\nworkload.clients = 2",
            &["test.toml:4:", "both swept"],
        ),
        (
            "[sweep]\nworkload.clients = [1, 101]",
            &["test.toml:2:24", "too few cores", "clients=101"],
        ),
        ("[base]\nhardware.cpu.cores = 0", &["too few cores", "has its default, 1"]),
        ("[[exclude]]\nvariant = 'default'", &["drops every point"]),
        ("[ablations.a]\nwhere = { workload.clients = 9 }\nset = {}", &["selects no point"]),
        ("[[claims]]\nid = 'a'", &["test.toml:1:1", "`min`, `max` or both"]),
        ("[[claims]]\nid = 'a'\nmin = 1\nwhere = { workload.clients = 9 }", &["selects no point"]),
        ("[[claims]]\nid = 'a'\nmin = 1\nrelative_to = 'published'", &["selects no point"]),
        ("[[figures]]\nname = '../out'", &["test.toml:2:8", "letters, digits"]),
        ("[[figures]]\nname = 'results'", &["is a result file"]),
    ];
    for (file, parts) in cases {
        assert_says(&Bench::new(file).error(""), parts);
    }
}

#[test]
fn a_flags_error_names_the_flag() {
    let bench = Bench::new(TWO_PATHS);
    assert_says(&bench.error("--set clients=4"), &["--set clients=4:", "`workload.clients`?"]);
    assert_says(
        &bench.error("--set workload.clients"),
        &["--set workload.clients: expected KEY=VALUE"],
    );
    assert_says(
        &bench.error("--set workload.clients=500"),
        &["--set workload.clients=500:", "cores"],
    );
    assert_says(&bench.error("--set workload.cpu=1us --set workload.cpu=2us"), &["also set by"]);
    assert_says(&bench.error("--only variant=slo"), &["--only variant=slo:", "`slow`?"]);
    assert_says(&bench.error("--only workload.clients=7"), &["--only", "10, 20, 50"]);
}

#[test]
fn limits_are_enforced_before_the_work_is_done() {
    let values: Vec<u32> = (1..=1000).collect();
    let keys =
        ["workload.clients", "hardware.cpu.cores", "hardware.wal_device.depth", "run.repeats"];
    let sweep = keys.map(|key| format!("{key} = {values:?}\n")).concat();
    assert_says(
        &Bench::new(&format!("[sweep]\n{sweep}")).error(""),
        &["1000000000000 points", "20000"],
    );
    let repeated = format!("[base]\nrun.repeats = 1000\n[sweep]\nworkload.noise = {values:?}");
    assert_says(&Bench::new(&repeated).error(""), &["limit is 100000"]);
    assert_says(&Bench::new(&"#".repeat(2 << 20)).error(""), &["larger than the limit of 1 MiB"]);
}

#[test]
fn mistakes_in_a_machine_file_are_placed_in_that_file() {
    let bench = Bench::new("machine = 'm/a.toml'");
    let cases: &[(&str, &[&str])] = &[
        ("[cpu]\ncors = { value = 4, assumed = '' }", &["m/a.toml:2:1", "`hardware.cpu.cores`?"]),
        ("[cpu]\ncores = { value = 4 }", &["m/a.toml:2:9", "exactly one of"]),
        ("[cpu]\ncores = { value = 4, fitted = 'a', sourced = 'b' }", &["exactly one of"]),
        ("[hardware.cpu]\ncores = 4", &["leave out `hardware.`"]),
        ("[wal_device]\nmodel = 'flsh'", &["m/a.toml:2:9", "did you mean `flash`?"]),
        ("extends = 'b.toml'", &["m/b.toml:1:11", "a -> b -> a"]),
    ];
    bench.write("m/b.toml", "extends = '../m/a.toml'");
    for (file, parts) in cases {
        bench.write("m/a.toml", file);
        assert_says(&bench.error(""), parts);
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let bench = Bench::new(TWO_PATHS);
    let clean = bench.json("")["points"].clone();
    let windows = format!("\u{feff}{}", TWO_PATHS.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shouted =
        TWO_PATHS.replace("workload.clients", "'Workload.Clients'").replace("\"slow\"", "'SLOW'");
    for saved in [windows.into_bytes(), utf16, shouted.replace("sweep", "Sweep").into_bytes()] {
        bench.write("test.toml", saved);
        assert_eq!(bench.json("")["points"], clean);
    }
}
