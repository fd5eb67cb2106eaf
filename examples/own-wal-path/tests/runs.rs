//! The binary has flushlab's whole command line: its own path is swept, drawn and crash-tested.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::process::Command;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Returns what the command printed.
fn succeed(words: &str, paths: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_own-wal-path"));
    let output = command.args(words.split(' ')).args(paths).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn its_log_reads_back_on_both_platforms_and_is_drawn() {
    for platform in ["sim", "native"] {
        let out = format!("{SCRATCH}/own-wal-path-{platform}-{}", std::process::id());
        let words = format!(
            "run eager.toml --on {platform} --set run.repeats=1 --only workload.clients=1,8"
        );
        succeed(&words, &["--out", &out, "--scratch", SCRATCH]);
        let table = read_to_string(format!("{out}/results.csv")).unwrap();
        let mut lines = table.lines().map(|line| line.split(','));
        let header = lines.next().unwrap();
        let rows: Vec<BTreeMap<_, _>> =
            lines.map(|row| header.clone().zip(row).collect()).collect();
        assert_eq!(rows.iter().filter(|row| row["variant"] == "eager").count(), 4);
        for row in rows {
            assert_eq!((row["source"], row["status"]), (platform, "ok"));
            assert!(row["wal_records_verified"].parse::<f64>().unwrap() > 0.0);
        }
        assert!(read_to_string(format!("{out}/tps.svg")).unwrap().contains("eager"));
        std::fs::remove_dir_all(out).unwrap();
    }
}

#[test]
fn it_loses_nothing_in_power_cuts() {
    let summary =
        succeed("crash-test --runs 20 --set wal.io=eager --set ext.eager.threshold=0,16KiB", &[]);
    assert!(summary.contains("eager"), "{summary}");
}
