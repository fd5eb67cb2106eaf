//! The binary has flushlab's whole command line, and its own path runs on both platforms.

use std::collections::BTreeMap;
use std::process::Command;

/// Runs `eager.toml`, and returns the rows of `results.csv`.
fn run(platform: &str) -> Vec<BTreeMap<String, String>> {
    let scratch = env!("CARGO_TARGET_TMPDIR");
    let out = format!("{scratch}/own-wal-path-{platform}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_own-wal-path"));
    command.args(["run", "eager.toml", "--on", platform, "--out", &out, "--set", "run.repeats=1"]);
    if platform == "native" {
        command.args(["--scratch", scratch]);
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = std::fs::read_to_string(format!("{out}/results.csv")).unwrap();
    let mut lines = table.lines().map(|line| line.split(',').map(String::from).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    lines.map(|row| header.iter().cloned().zip(row).collect()).collect()
}

#[test]
fn its_log_reads_back_on_both_platforms() {
    for platform in ["sim", "native"] {
        let rows = run(platform);
        assert_eq!(rows.iter().filter(|row| row["variant"] == "eager").count(), 4);
        for row in rows {
            assert_eq!((row["source"].as_str(), row["status"].as_str()), (platform, "ok"));
            assert!(row["wal_records_verified"].parse::<f64>().unwrap() > 0.0);
        }
    }
}
