//! `compare`, `explain` and `trace`, on runs whose bottleneck is known by construction.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::Desk;

/// Eight clients on two cores, held back by a slow flush, by the cores, or by one branch's row.
const LIMITS: &str = r#"
[base]
hardware.cpu.sockets = 1
hardware.cpu.cores_per_socket = 2
hardware.cpu.threads_per_core = 1
workload.script = "wal-append"
workload.clients = 8
wal.segment_size = "1MiB"
run.transactions = 800
run.shrink = 1
run.repeats = 1
[variants.flush]
hardware.wal_device.model = "consumer-flash"
[variants.cores]
workload.cpu_per_txn = "1ms"
wal.io = "mmap"
[variants.row]
workload.script = "tpcb-like"
hardware.cpu.cores_per_socket = 16
hardware.wal_device.model = "consumer-flash"
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("limits.toml", LIMITS);
    desk
}

fn items(json: &Json) -> &[Json] {
    json.as_array().unwrap()
}

#[test]
fn each_limit_is_found_and_watching_changes_no_result() {
    let desk = desk();
    let (explained, ran) =
        (desk.json("explain limits.toml"), desk.json("run limits.toml --out out"));
    let limits =
        ["Log device: cache flushes", "Server's hardware threads", "Busiest row of branches"];
    for (index, (variant, point)) in
        items(&explained["variants"]).iter().zip(items(&ran["points"])).enumerate()
    {
        assert_eq!(variant["tps"], point["metrics"]["tps"]);
        assert_eq!(variant["latency_mean_ms"], point["metrics"]["latency_mean_ms"]);
        let is_saturated =
            |limit: usize| items(&variant["saturated"]).contains(&json!(limits[limit]));
        assert!(is_saturated(index), "{variant:#}");
        assert_eq!([is_saturated(1), is_saturated(2)], [index == 1, index == 2], "{variant:#}");
        let time: f64 =
            items(&variant["time"]).iter().filter_map(|p| p["us_per_txn"].as_f64()).sum();
        let latency = variant["latency_mean_ms"]["mean"].as_f64().unwrap() * 1e3;
        assert!((time / latency - 1.0).abs() < 0.03, "{time} µs of {latency}");
    }
    let work = items(&explained["variants"][1]["differences"]["work"]);
    assert!(work.iter().any(|change| change["metric"] == "minor_faults_per_txn"));

    let (again, _) = desk.expect(0, "explain out --only variant=flush");
    assert!(again.contains("Saturated: LWLock:WALWrite"), "{again}");
    let (compared, _) = desk.expect(0, "compare out --variant cores");
    assert!(
        compared.contains("cannot tell") && compared.contains("B has one repeat"),
        "{compared}"
    );
}

#[test]
fn halving_the_limit_doubles_the_throughput_and_nothing_else_helps() {
    let explained = desk().json("explain limits.toml --only variant=flush,cores --what-if");
    for (variant, cost) in
        items(&explained["variants"]).iter().zip(["The log device", "The executor's computing"])
    {
        let gains = items(&variant["what_if"]);
        let ratio = |rank: usize| gains[rank]["change"]["ratio"].as_f64().unwrap();
        assert_eq!(gains[0]["cost"], cost);
        assert!((1.75..2.15).contains(&ratio(0)) && ratio(1) < 1.1, "{gains:#?}");
    }
}

#[test]
fn measured_results_are_explained_as_saved_and_never_simulated_instead() {
    let desk = desk();
    desk.expect(0, "run limits.toml --only variant=flush --out out");
    desk.write("real.json", &desk.read("out/results.json").replace("\"sim\"", "\"native\""));
    let (text, _) = desk.expect(0, "explain real.json");
    assert!(
        text.contains("(measured)") && text.contains("do not tell what is saturated"),
        "{text}"
    );
    for command in ["explain real.json --what-if", "trace real.json"] {
        assert!(desk.expect(2, command).1.contains("these results were measured"));
    }
    assert!(desk.expect(2, "trace limits.toml --out out").1.contains("it holds results"));
    let (_, late) = desk.expect(1, "trace limits.toml --only variant=flush --at 1h --out late");
    assert!(late.contains("give an earlier --at"), "{late}");
}

/// The Trace Event Format asks that every track has a name, and that its slices nest.
#[test]
fn a_trace_is_well_formed_repeatable_and_shows_group_commit() {
    let desk = desk();
    let command = "trace limits.toml --only variant=flush --set wal.io=mmap --out";
    let told = desk.json(&format!("{command} one"));
    desk.expect(0, &format!("{command} two"));
    assert!(desk.files("one") == desk.files("two"));

    let trace: Json = serde_json::from_str(&desk.read("one/flush.trace.json")).unwrap();
    let (mut named, mut open) = (BTreeMap::new(), BTreeMap::<_, Vec<u64>>::new());
    let (mut categories, mut holds, mut commits) = (BTreeSet::new(), Vec::new(), 0);
    for event in items(&trace["traceEvents"]) {
        let track = ["pid", "tid"].map(|id| event[id].as_u64().unwrap());
        if event["ph"] == "M" {
            named.extend(event["args"]["name"].as_str().map(|name| (track, name)));
            continue;
        }
        let nanos = ["ts", "dur"].map(|time| event[time].as_f64().unwrap() * 1e3);
        // Perfetto may truncate, where other readers round.
        assert_eq!(nanos.map(f64::trunc), nanos.map(f64::round), "{event}");
        let [from, length] = nanos.map(|time| time as u64);
        let (ends, to) = (open.entry(track).or_default(), from + length);
        ends.retain(|&end| end > from);
        assert!(
            event["ph"] == "X" && length > 0 && ends.last().is_none_or(|&end| to <= end),
            "{event}"
        );
        assert!(to <= told["traces"][0]["window"]["length_ns"].as_u64().unwrap());
        ends.push(to);
        assert!(named.contains_key(&[track[0], 0]));
        categories.insert(event["cat"].as_str().unwrap());
        holds.extend(named[&track].starts_with("LWLock:WALWrite").then_some(named[&track]));
        commits += usize::from(event["cat"] == "transaction");
    }
    let all = ["fault", "hold", "io", "ready", "running", "transaction", "wait"];
    assert_eq!(categories, BTreeSet::from(all));
    assert!(holds.iter().all(|track| *track == "LWLock:WALWrite"), "two held the lock at once");
    assert!(
        commits >= 160 && commits > 2 * holds.len(),
        "{commits} commits, {} holds",
        holds.len()
    );
    let lanes =
        BTreeSet::from_iter(desk.rows("one/flush.csv").into_iter().map(|row| row["lane"].clone()));
    assert!(
        ["backend 7", "LWLock:WALWrite", "Log device"].iter().all(|lane| lanes.contains(*lane))
    );
}
