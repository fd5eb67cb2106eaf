//! One run: warm up, measure, and work out the figures.

use std::collections::BTreeMap;
use std::fs;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use flushlab_import::{Lines, Progress, Summary, Timeline, TransactionLog, known, steadiness};
use flushlab_measure::{Checkpoint, Control, Measurement, Sample, Wait, Warning};

use super::background::Background;
use super::benchmark::{Benchmark, Length};
use super::cluster::Cluster;
use super::load::load;
use super::observer::Observer;
use super::recipe::Recipe;
use super::wal_files;

/// Every metric that a run may report.
pub const METRICS: [&str; 12] = [
    "failed_per_txn",
    "index_bytes",
    "latency_max_ms",
    "schedule_lag_max_ms",
    "schedule_lag_mean_ms",
    "table_bytes",
    "tps_min",
    "vacuums",
    "wal_bytes_per_s",
    "wal_records_per_txn",
    "wal_segments_created_per_txn",
    "wal_writes_per_txn",
];
/// Counters, their metrics, and a factor for the unit.
const PER_TRANSACTION: [(&str, &str, f64); 9] = [
    ("backend_cpu_ns", "cpu_us_per_txn", 1e-3),
    ("major_faults", "major_faults_per_txn", 1.0),
    ("minor_faults", "minor_faults_per_txn", 1.0),
    ("page_images", "fpi_per_txn", 1.0),
    ("wal_bytes", "wal_bytes_per_txn", 1.0),
    ("wal_records", "wal_records_per_txn", 1.0),
    ("wal_segments_created", "wal_segments_created_per_txn", 1.0),
    ("wal_syncs", "wal_syncs_per_txn", 1.0),
    ("wal_writes", "wal_writes_per_txn", 1.0),
];

const LOG_PREFIX: &str = "transactions";
/// With fewer, a share's standard error can pass 3 points.
const FEWEST_WAIT_SAMPLES: u64 = 300;
/// The kernel tells CPU time in steps of 10 ms.
const LEAST_CPU_NS: u64 = 200_000_000;

pub(super) fn run(
    recipe: &Recipe,
    scratch: &Path,
    seed: u64,
    control: &Control,
) -> Result<Measurement, String> {
    let mut cluster = Cluster::start(recipe, scratch, control)?;
    let outcome =
        load(&mut cluster, &recipe.benchmark).and_then(|()| measure(&cluster, recipe, seed));
    let scripts = &recipe.benchmark.scripts;
    outcome.map_err(|reason| cluster.explain(scripts.name_files(&cluster.home, reason)))
}

fn measure(cluster: &Cluster<'_>, recipe: &Recipe, seed: u64) -> Result<Measurement, String> {
    let benchmark = &recipe.benchmark;
    let mut observer = Observer::connect(cluster, recipe.install.major)?;
    let pause = Duration::from_nanos(recipe.config.wait_interval.0);
    let mut background = Background::start(cluster, benchmark, seed + 2)?;
    observer.watch_beside(&mut background)?;
    let mut watch = |step, command, observer: &mut Observer| {
        let mut last = Instant::now();
        let output = cluster.run(step, command, || {
            background.check()?;
            if last.elapsed() < pause {
                return Ok(());
            }
            last = Instant::now();
            observer.look()
        });
        background.check()?;
        output.map_err(|reason| benchmark.scripts.name_numbers(reason))
    };
    if benchmark.warmup_s > 0 {
        // With the same seed, the measurement would visit the very rows that are warm.
        let warmup = pgbench(cluster, recipe, Length::Seconds(benchmark.warmup_s), seed + 1);
        watch("warm-up", warmup, &mut observer)?;
        observer.waits.clear();
    }
    let mut command = pgbench(cluster, recipe, benchmark.length, seed);
    command.args(["--log", "--log-prefix"]).arg(cluster.home.alias().join(LOG_PREFIX));
    if let Some(share) = benchmark.logged_share() {
        command.arg(format!("--sampling-rate={share}"));
        command.arg(format!("--progress={}", benchmark.interval.as_seconds()));
    }

    let counters = |observer: &mut Observer| {
        let mut counters = observer.counters()?;
        counters.insert("wal_segments_created", wal_files::segments_created(cluster)?);
        Ok::<_, String>(counters)
    };
    let before = counters(&mut observer)?;
    let (start, date) = (Instant::now(), SystemTime::now());
    observer.positions = vec![(start, before.get("wal_bytes").copied().unwrap_or(0))];
    let output = watch("pgbench", command, &mut observer)?;
    let (end, after) = (Instant::now(), counters(&mut observer)?);
    observer.positions.push((end, after.get("wal_bytes").copied().unwrap_or(0)));
    let sizes = observer.sizes()?;
    drop(background);

    let mut measurement = from_pgbench(cluster, benchmark, &output)?;
    measurement.metrics.extend(sizes);
    let gain = |(&name, count): (&&str, &u64)| {
        Some((name.to_owned(), count.checked_sub(*before.get(name)?)?))
    };
    measurement.counters.extend(after.iter().filter_map(gain));
    if !after.contains_key("wal_records") {
        let counted = wal_files::count_records(cluster, before["wal_bytes"]..after["wal_bytes"]);
        measurement.counters.extend(counted.into_iter().flatten());
    }
    add_figures(&mut measurement, &observer.waits, benchmark.clients);
    add_wal_rates(&mut measurement.series, &observer.positions);
    let date = date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    measurement.checkpoints = checkpoints(&cluster.log(), date, end - start);
    let started = measurement.checkpoints.iter().filter(|it| it.start_s.is_some()).count();
    measurement.counters.insert("checkpoints".to_owned(), started as u64);
    Ok(measurement)
}

fn pgbench(cluster: &Cluster<'_>, recipe: &Recipe, length: Length, seed: u64) -> Command {
    let benchmark = &recipe.benchmark;
    let mut command = cluster.pgbench();
    command.args(benchmark.arguments(length, seed));
    command.args(benchmark.scripts.measured_arguments(&cluster.home));
    // Otherwise the other clients run to the end of a run that has already failed.
    command.args((recipe.install.major >= 17).then_some("--exit-on-abort"));
    command
}

/// Throughput is pgbench's own figure. Latencies come from its log.
fn from_pgbench(
    cluster: &Cluster<'_>,
    benchmark: &Benchmark,
    output: &str,
) -> Result<Measurement, String> {
    let mut summary = Summary::default();
    summary.reconnects = benchmark.reconnect;
    output.lines().try_for_each(|line| summary.read(line).map(drop))?;
    let (Some(_), Some(processed @ 1..)) = (summary.tps, summary.processed) else {
        return Err("pgbench completed no transaction".to_owned());
    };
    let files = fs::read_dir(cluster.home.path()).map_err(|error| error.to_string())?.flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(LOG_PREFIX));
    let logs = files.map(|file| Lines::open(&file.path()).map(TransactionLog::new));
    let timeline = (logs.collect::<Result<Vec<_>, _>>())
        .and_then(|mut logs| Timeline::merge(&mut logs, benchmark.interval))
        .map_err(|error| error.to_string())?;

    let mut measurement = timeline.measurement(benchmark.rate > 0.0);
    let mut figures = summary.metrics();
    if benchmark.logged_share().is_some() {
        let rows: Vec<_> = output.lines().filter_map(|line| Progress::parse(line)?.ok()).collect();
        measurement.series.truncate(rows.len());
        for (sample, whole) in measurement.series.iter_mut().zip(Progress::series(&rows)) {
            sample.values.extend(whole.values);
        }
        figures.extend(steadiness(&measurement.series));
    } else if timeline.whole.count != processed {
        // pgbench does not check its writes.
        let logged = timeline.whole.count;
        return Err(format!("pgbench logged {logged} of its {processed} transactions"));
    } else {
        figures.remove("latency_mean_ms");
    }
    measurement.metrics.extend(figures);
    measurement.counters.insert("transactions".to_owned(), processed);
    if let Some(failed @ 1..) = summary.failed {
        measurement.counters.insert("failed_transactions".to_owned(), failed);
        let warning = "Some transactions failed. Figures per transaction include their work.";
        measurement.warnings.push(warning.into());
    }
    Ok(measurement)
}

fn add_figures(
    measurement: &mut Measurement,
    waits: &BTreeMap<(String, String), u64>,
    clients: u64,
) {
    let Measurement { metrics, counters, warnings, .. } = measurement;
    let (transactions, tps) = (counters["transactions"] as f64, metrics["tps"]);
    let per_txn = |counter: &str| Some(*counters.get(counter)? as f64 / transactions);
    metrics.extend(known(
        PER_TRANSACTION
            .map(|(counter, name, unit)| (name, per_txn(counter).map(|figure| figure * unit))),
    ));
    metrics.extend(known([("wal_bytes_per_s", per_txn("wal_bytes").map(|bytes| bytes * tps))]));
    metrics.extend(known([
        ("failed_per_txn", per_txn("failed_transactions").or(Some(0.0))),
        ("vacuums", counters.get("vacuums").map(|&count| count as f64)),
    ]));
    warnings.extend((metrics["failed_per_txn"] > 0.0).then(Warning::of_failures));
    if counters.get("backend_cpu_ns").is_some_and(|&nanos| nanos < LEAST_CPU_NS) {
        metrics.remove("cpu_us_per_txn");
        warnings.push("A run is too short to tell its CPU time. Lengthen it.".into());
    }

    let samples: u64 = waits.values().sum();
    counters.insert("wait_samples".to_owned(), samples);
    if samples < FEWEST_WAIT_SAMPLES {
        warnings.push(format!(
            "Some wait shares rest on fewer than {FEWEST_WAIT_SAMPLES} samples. Lengthen the run, \
             or shorten postgres.wait_interval."
        ).into());
    }
    for ((kind, event), &count) in waits {
        let mut wait = Wait::sampled(kind, event);
        wait.share = count as f64 / samples as f64;
        wait.us_per_txn = wait.share * clients as f64 * 1e6 / tps;
        measurement.waits.push(wait);
    }
    measurement.waits.sort_by(|one, other| other.share.total_cmp(&one.share));
}

/// Each interval's rate, between the looks that are nearest to its ends.
fn add_wal_rates(series: &mut [Sample], positions: &[(Instant, u64)]) {
    let (start, mut from) = (positions[0].0, positions[0]);
    for sample in series {
        let end = start + Duration::from_secs_f64(sample.time_s);
        let to = positions[positions.partition_point(|&(time, _)| time <= end) - 1];
        let rate = to.1.saturating_sub(from.1) as f64 / (to.0 - from.0).as_secs_f64();
        sample.values.extend(known([("wal_bytes_per_s", Some(rate))]));
        from = to;
    }
}

/// Those that the server logged during a measurement that began at `date`, since 1970.
fn checkpoints(log: &str, date: Duration, length: Duration) -> Vec<Checkpoint> {
    let mut all: Vec<Checkpoint> = Vec::new();
    let mut is_under_way = false;
    for (time, message) in log.lines().filter_map(|line| line.split_once(' ')) {
        let Ok(time) = time.parse::<f64>().map(|time| time - date.as_secs_f64()) else { continue };
        if time > length.as_secs_f64() {
            break;
        } else if message.contains("checkpoint starting") {
            all.push(Checkpoint { start_s: (time >= 0.0).then_some(time), end_s: None });
            is_under_way = true;
        } else if message.contains("checkpoint complete") && std::mem::take(&mut is_under_way) {
            all.last_mut().expect("one is under way").end_s = Some(time);
        }
    }
    all.retain(|checkpoint| checkpoint.end_s.is_none_or(|end| end > 0.0));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_checkpoints_that_touch_the_measurement() {
        let log = "90.000 LOG:  checkpoint starting: immediate\n91.000 LOG:  checkpoint complete\n\
                   95.000 LOG:  checkpoint starting: wal\n102.000 LOG:  checkpoint complete\n\
                   108.500 LOG:  checkpoint starting: wal\n111.000 LOG:  checkpoint complete\n";
        let found = checkpoints(log, Duration::from_secs(100), Duration::from_secs(10));
        let times: Vec<_> = found.iter().map(|c| (c.start_s, c.end_s)).collect();
        assert_eq!(times, [(None, Some(2.0)), (Some(8.5), None)]);
    }
}
