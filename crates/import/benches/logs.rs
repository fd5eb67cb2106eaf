//! The peak memory and the time of importing ever longer transaction logs. It needs Linux.

#![expect(clippy::disallowed_methods, reason = "this times the host")]

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use flushlab_import::{Import, ImportOptions};

const THREADS: u64 = 4;
/// Of all threads together, which makes 20,000 transactions a second.
const PACE_US: u64 = 50;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let mut first = None;
    println!("{:>10} {:>10} {:>6} {:>8}", "lines", "peak KiB", "ratio", "seconds");
    for lines in [100_000, 1_000_000, 10_000_000] {
        let mut options = ImportOptions::default();
        for thread in 0..THREADS {
            options.files.push(write_log(folder.path(), thread, lines / THREADS)?);
        }
        let start = Instant::now();
        let import = Import::read(&options, &[], &[])?;
        let (seconds, peak) = (start.elapsed().as_secs_f64(), peak_kib().ok_or("no VmHWM")?);
        let run = import.record().points[0].measurements().next().ok_or("no run")?;
        assert_eq!(run.counters["transactions"], lines);
        let ratio = peak / *first.get_or_insert(peak);
        println!("{lines:>10} {peak:>10} {ratio:>6.2} {seconds:>8.2}");
    }
    Ok(())
}

fn write_log(folder: &Path, thread: u64, rows: u64) -> io::Result<PathBuf> {
    let path = folder.join(format!("pgbench_log.4711.{thread}"));
    let mut file = BufWriter::new(File::create(&path)?);
    for number in 0..rows {
        let end_us = 1_700_000_000_000_000 + (number * THREADS + thread) * PACE_US;
        let latency_us = 100 + number * 7919 % 50_000;
        let (seconds, micros) = (end_us / 1_000_000, end_us % 1_000_000);
        writeln!(file, "{thread} {number} {latency_us} 0 {seconds} {micros}")?;
    }
    file.flush()?;
    Ok(path)
}

fn peak_kib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
