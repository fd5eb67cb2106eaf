//! The binary has flushlab's whole command line: its own workload is swept, judged and drawn.

use std::fs::{read_to_string, remove_dir_all};
use std::process::Command;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

#[test]
fn it_runs_on_both_platforms_and_is_drawn() {
    for (platform, clients, verdict) in [("sim", "1,64", "PASS"), ("native", "1,2", "SKIPPED")] {
        let out = format!("{SCRATCH}/own-stack-{platform}-{}", std::process::id());
        let words = format!(
            "run stack.toml --on {platform} --set run.repeats=1 --only workload.clients={clients}"
        );
        let mut command = Command::new(env!("CARGO_BIN_EXE_own-stack"));
        let output = command
            .args(words.split(' '))
            .args(["--out", &out, "--scratch", SCRATCH])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let read = |name: &str| read_to_string(format!("{out}/{name}")).unwrap();
        assert!(read("claims.csv").contains(&format!("backoff-pays,{verdict}")));
        assert!(read("retries_per_txn.svg").contains("backoff"));
        remove_dir_all(out).unwrap();
    }
}
