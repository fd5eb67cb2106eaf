//! A caption keeps what a reader must know, and leaves keys and flags to the report.

use crate::mock::{Bench, TWO_PATHS};

const FITTED: &str = r#"
[quick]
set = { hardware.cpu.fault = "1500ns" }
[[published]]
author = "A mock"
rows = [{ variant = "fast", workload.clients = 10, tps = 100000 }]
[[fit]]
key = "workload.cpu"
value = "100us"
min = "10us"
max = "1ms"
where = { variant = "fast", workload.clients = 10 }
"#;

#[test]
fn fits_and_caveats_are_told_in_words() {
    let bench = Bench::new(&format!("{TWO_PATHS}{FITTED}"));
    for (flags, wanted) in [
        ("", "1 of them this experiment's own: CPU, fitted on “fast, 10 clients”."),
        ("--quick", "a quick one has the CPU fault = 1.5 µs."),
        ("--set hardware.cpu.fault=2us", "This run changes the set-up of 6 of 6 points."),
        ("--unfitted", "No value that the experiment"),
    ] {
        let report = bench.run_file("test.toml", flags, 1);
        let folder = flushlab_report::folder_for_plan(&bench.path("out"), &report.plan).unwrap();
        flushlab_report::save(&folder, &report).unwrap();
        let caption = bench.read("out/tps.caption.txt");
        assert!(caption.contains(wanted), "{caption}");
        assert!(
            ["--", "workload.", "hardware."].iter().all(|raw| !caption.contains(raw)),
            "{caption}"
        );
    }
}
