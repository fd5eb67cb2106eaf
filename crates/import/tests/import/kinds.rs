//! Kinds of input that are found in public. Each is tried as a file in `tests/kinds`, and again
//! in another form.

use flushlab_import::{Import, ImportOptions};
use flushlab_measure::InputError;
use serde_json::{Value as Json, json};

use super::{fixture, outcome, read, summary, try_import, warnings};

/// The points, the device's latencies and the warnings, or else the refusal with its help.
fn told(result: Result<Import, InputError>) -> String {
    match result {
        Ok(import) => format!("[{}]\n{import}\n{}", outcome(&import), warnings(&import)),
        Err(error) => format!("refused: {error} {}", error.help().unwrap_or_default()),
    }
}

#[track_caller]
fn check(found: String, expected: &str) {
    for part in expected.split(" & ") {
        assert!(found.contains(part), "`{part}` is not in:\n{found}");
    }
}

#[track_caller]
fn file_with(name: &str, adjust: fn(&mut ImportOptions), expected: &str) {
    check(told(read(vec![fixture(&format!("kinds/{name}"))], adjust)), expected);
}

#[track_caller]
fn text_with(text: &str, adjust: fn(&mut ImportOptions), expected: &str) {
    check(told(try_import(&[("b.txt", text)], adjust)), expected);
}

#[track_caller]
fn file(name: &str, expected: &str) {
    file_with(name, |_| (), expected);
}

#[track_caller]
fn text(text: impl AsRef<str>, expected: &str) {
    text_with(text.as_ref(), |_| (), expected);
}

fn prefixed(text: &str, prefix: impl Fn(usize) -> String) -> String {
    text.lines().enumerate().map(|(at, line)| format!("{}{line}\n", prefix(at))).collect()
}

#[test]
fn a_logs_prefix() {
    file("log-prefix-a.txt", "[log-prefix-a c8: 1250.5 at 6.397]");
    let journal = |tps, host: &str, pid| {
        prefixed(&summary(tps), |at| format!("Mar 03 10:00:0{at} {host} sh[{pid}]: "))
    };
    let runs = [journal(100, "db1", 41), journal(110, "db1", 77), journal(900, "db2", 77)];
    text(runs.concat(), "[db1 sh c8: 100 110; db2 sh c8: 900]");
    text(prefixed(&summary(100), |at| format!("{:6}\t", at + 5)), "[b c8: 100]");
    let json = |line| json!({ "log": format!("{line}\n"), "stream": "stdout" }).to_string() + "\n";
    text(String::from_iter(summary(100).lines().map(json)), "[b c8: 100]");
}

#[test]
fn nested_folders() {
    let path = |build| fixture(&format!("kinds/nested-folders-a/{build}/plain/pgbench.log"));
    let found = told(read(vec![path("head"), path("patch")], |_| ()));
    check(found, "[head c8: 4000.5 at 2; patch c8: 5000.5 at 1.6]");
    let names = ["x/head/ro/run-1/a", "x/head/ro/run-2/a", "x/v2/ro/run-1/a", "y/v2/ro/run-1/a"];
    let files = Vec::from_iter(names.into_iter().zip([100, 101, 200, 300].map(summary)));
    check(told(try_import(&files, |_| ())), "[x/head c8: 100 101; x/v2 c8: 200; y/v2 c8: 300]");
}

#[test]
fn a_prompt_between_a_heading_and_its_run() {
    file("password-heading-a.txt", "[direct c8: 310.5 at 25.765; pooled c8: 640.5 at 12.49]");
    let run = |name, tps| {
        format!(
            "## {name}\n```sh\nPassword for user x:\nstarting vacuum...end.\n{}```\n",
            summary(tps)
        )
    };
    text(run("ext4", 100) + &run("XFS", 200), "[ext4 c8: 100; XFS c8: 200]");
}

#[test]
fn a_heading_with_a_value() {
    file("named-heading-a.txt", "[Machine: small c8: 1100.5 at 7.269; Machine: big c8: 8800.5");
    let run = |size, tps| format!("shared_buffers = {size}\nfsync = on\n{}", summary(tps));
    let expected = "[shared_buffers = 1GB c8: 100; shared_buffers = 8GB c8: 200]";
    text(run("1GB", 100) + &run("8GB", 200), expected);
}

#[test]
fn two_lines_joined() {
    file("joined-lines-a.txt", "[joined-lines-a c12: 3300.5 at 3.636]");
    let import = read(vec![fixture("kinds/joined-lines-a.txt")], |_| ()).unwrap();
    assert_eq!(import.record().settings["workload.protocol"].to_string(), "simple");
    text(summary(100).replace("ms\n", "ms").replace("simple\n", "simple"), "[b c8: 100]");
}

#[test]
fn all_on_one_line() {
    file("one-line-a.txt", "[one-line-a c6: 777.5 at 7.717]");
    let flowed = format!("old: {}new: {}", summary(100), summary(200)).replace('\n', " ");
    text(&flowed, "[old c8: 100; new c8: 200]");
    let one = summary(100);
    let words = Vec::from_iter(one.split_whitespace());
    for width in 4..20 {
        text(
            String::from_iter(words.chunks(width).map(|line| line.join(" ") + "\n")),
            "[b c8: 100]",
        );
    }
}

#[test]
fn reconnection_before_version_14() {
    file("old-reconnect-a.txt", "[old-reconnect-a c8: 300 at 26.667]");
    let import = read(vec![fixture("kinds/old-reconnect-a.txt")], |_| ()).unwrap();
    assert_eq!(import.record().settings["workload.reconnect"].to_string(), "true");
    let both = "tps = 200.0 (including connections establishing)\n\
                tps = 900.0 (excluding connections establishing)\n";
    text(
        format!("sudo pgbench -nSC \\\n --client=4\n{both}pgbench -nS -c4\n{both}"),
        "[b c4: 200; b c4: 900]",
    );
}

#[test]
fn points_between_thousands() {
    let comma = |options: &mut ImportOptions| options.decimal = Some(',');
    file("dotted-thousands-a.md", "refused & may have decimals or thousands");
    file_with("dotted-thousands-a.md", comma, "c2: 2310; & c8: 7945; & c32: 15207]");
    let spaced = "clients   tps\n1   950\n8   7.512 tps\n";
    text(spaced, "refused & may have decimals or thousands");
    text_with(spaced, comma, "[b c1: 950; b c8: 7512]");
}

#[test]
fn row_labels() {
    let wide = |options: &mut ImportOptions| options.wide = Some("tps".into());
    let expected = "[old lookup: 9000; new lookup: 9900; old report: 30; new report: 45]";
    file_with("row-labels-a.tsv", wide, expected);
    let markdown = "| query | old | new | diff |\n|-|-|-|-|\n| Q1 | 100 | 120 | +20% |\n\
                    | Q2 | 10 | 12 | +20% |\n| geomean | 32 | 38 | +20% |\n";
    text_with(markdown, wide, "[old Q1: 100; new Q1: 120; old Q2: 10; new Q2: 12]");
}

#[test]
fn wait_events_of_several_runs() {
    let expected = "[light: WalSync=0.9 WALWrite=0.1; heavy: WalSync=0.1 WALWrite=0.9] & \
                    rows differ in the column `load`";
    file("wait-groups-a.md", expected);
    let single =
        "wait_event_type,wait_event,build\nIO,WALSync,old\nLock,tuple,new\nIO,WALSync,old\n";
    text(single, "[old: WalSync=1; new: tuple=1]");
    let numeric = "cores,wait_event,count\n4,IO:WALSync,9\n8,IO:WALSync,1\n";
    text(numeric, "refused & rows differ in the column `cores`");
}

#[test]
fn wait_events_beside_ids() {
    file("wait-id-column-a.txt", "WalSync=0.25 WALWrite=0.75]");
    let csv = "now,usesysid,backend_xid,wait_event_type,wait_event\n\
               2025-03-03 10:00:00+00,10,771,IO,WALSync\n2025-03-03 10:00:01+00,10,772,,\n";
    text(csv, "WalSync=0.5 & CPU=0.5");
}

#[test]
fn wait_events_beside_queries() {
    file("wait-query-bars-a.txt", "WalSync=0.25 tuple=0.75]");
    let aligned = " query | wait_event_type | wait_event\n---+---+---\n \
                   select a || b+| Lock | tuple\n from t | | \n commit | IO | WALSync\n";
    text(aligned, "tuple=0.5 & WalSync=0.5");
    text(
        "query,wait_event,count\n\"select a,\n b from t\",Lock:tuple,3\nend,IO:WALSync,1\n",
        "tuple=0.75",
    );
}

#[test]
fn several_rows_of_commits() {
    file("waldump-two-commits-a.txt", "300 B]");
    let rows = "Type N (%) Record size (%) FPI size (%) Combined size (%)\n\
                Transaction/COMMIT 6 (1) 1 (1) 0 (0) 1 (1)\nTransaction/PREPARE 4 (1) 1 (1) 0 (0) 1 (1)\n\
                Transaction/COMMIT_PREPARED 4 (1) 1 (1) 0 (0) 1 (1)\nTotal 14 5000 [1%] 0 [0%] 5000 [1%]\n";
    text(rows, "500 B]");
}

/// The section on one write, with each method's operations a second. 0 is `n/a`.
fn test_fsync(rows: &[(&str, u32)]) -> String {
    let row = |(method, rate): &(&str, u32)| match rate {
        0 => format!("  {method}  n/a\n"),
        _ => format!("  {method}  {rate}.000 ops/sec  {} usecs/op\n", 1_000_000 / rate),
    };
    format!(
        "Compare file sync methods using one 8kB write:\n{}",
        String::from_iter(rows.iter().map(row))
    )
}

#[test]
fn a_sync_that_did_not_flush() {
    let expected = "write_latency = 7980.7us & \
                    fsync_writethrough takes 8000 µs, so fdatasync (50 µs) did not flush the drive";
    file("fsync-macos-a.txt", expected);
    let cached = test_fsync(&[("fdatasync", 25_000), ("fsync", 100)]);
    text(cached, "refused & fdatasync (40 µs) did not flush the drive & pg_test_fsync -f");
    let ignored = "Non-sync'ed 8kB writes:\n  write  40000.000 ops/sec  25 usecs/op\n";
    text(test_fsync(&[("fdatasync", 25_000)]) + ignored, "refused & did not flush");
}

#[test]
fn a_translated_test() {
    let expected = "refused & translated pg_test_fsync; run it with LC_ALL=C";
    file("fsync-localized-a.txt", expected);
    let french = "Comparer les méthodes de synchronisation avec une écriture de 8 Ko :\n  \
                  fdatasync   2000,000 ops/sec   500 usecs/op\n";
    text(french, expected);
}

#[test]
fn a_method_that_is_not_available() {
    file("fsync-na-a.txt", "write_latency = 2480.7us & fdatasync is n/a here");
    let old_mac = test_fsync(&[("fdatasync", 0), ("fsync", 20_000), ("fsync_writethrough", 200)]);
    text(prefixed(&old_mac, |_| "ci | ".into()), "write_latency = 4980.7us");
    text(test_fsync(&[("open_sync", 900), ("fdatasync", 0)]), "refused & no figure for fdatasync");
}

/// A job of 1,000 requests that take 500 µs, each with a sync of 300 µs if its options say so.
fn job(direction: &str, size: u64, options: Json) -> Json {
    let timed = |mean: u64| json!({ "mean": mean, "stddev": 0 });
    let idle = json!({ "io_bytes": 0, "total_ios": 0, "iops": 0, "lat_ns": timed(0) });
    let syncs = ["fsync", "fdatasync", "sync_file_range"].iter().any(|o| options.get(o).is_some());
    let mut job = json!({
        "jobname": direction, "job options": options, "read": idle, "write": idle,
        "sync": { "lat_ns": timed(if syncs { 300_000 } else { 0 }) },
    });
    job[direction] = json!({ "io_bytes": 1000 * size, "total_ios": 1000, "iops": 1000, "lat_ns": timed(500_000) });
    job
}

fn fio(jobs: &[Json]) -> String {
    format!(
        "{:#}",
        json!({ "fio version": "fio-3.33", "global options": { "direct": "1" }, "jobs": jobs })
    )
}

#[test]
fn fio_jobs_that_shared_the_device() {
    let shared = "refused & the jobs are of one group, so they shared the device; add stonewall";
    file("fio-concurrent-a.json", shared);
    let pair = |second_start_ms: u64| {
        let mut first = job("read", 4096, json!({}));
        first["job_start"] = 0.into();
        first["job_runtime"] = 1000.into();
        let mut second = job("read", 1 << 20, json!({}));
        second["groupid"] = 1.into();
        second["job_start"] = second_start_ms.into();
        fio(&[first, second])
    };
    text(pair(2), shared);
    text(pair(1002), "read_latency = 488.8us & read_bandwidth = 1000MiB");
}

#[test]
fn a_throttled_fio_job() {
    file("fio-rate-a.json", "refused & rate= limits the job, so it gives no bandwidth & run `fio");
    text(fio(&[job("read", 4096, json!({ "rate_iops": "1000" }))]), "refused & rate_iops= limits");
    text(
        fio(&[job("read", 1 << 20, json!({ "thinktime": "500" }))]),
        "refused & thinktime= limits",
    );
}

#[test]
fn fios_other_name_for_direct() {
    file("fio-buffered0-a.json", "read_latency = 88.8us");
    text(fio(&[job("read", 4096, json!({ "buffered": "1" }))]), "refused & times the page cache");
}

#[test]
fn fio_without_latencies() {
    file("fio-gtod-a.json", "refused & gtod_reduce=1 turns latencies off");
    let mut untimed = job("read", 4096, json!({ "disable_lat": "1" }));
    untimed["read"]["lat_ns"]["mean"] = 0.into();
    text(fio(&[untimed]), "refused & disable_lat=1");
}

#[test]
fn fio_as_a_client() {
    file("fio3-layout-a.json", "write_latency = 782.8us");
    let mut total = job("read", 4096, json!({}));
    total["jobname"] = "All clients".into();
    let report =
        fio(&[job("read", 4096, json!({})), total]).replace("\"jobs\"", "\"client_stats\"");
    text(format!("hostname=db1, be=0, 64-bit\n{report}"), "read_latency = 488.8us");
}

#[test]
fn fio_2() {
    file("fio2-json-a.json", "refused & this is fio 2.16; version 3 is needed");
    text(r#"{"fio version":"fio-2.2.10","jobs":[]}"#, "refused & this is fio 2.2.10");
}

#[test]
fn fios_other_formats() {
    file("fio-text-a.txt", "refused & fio's text output; add --output-format=json");
    text("> read: IOPS=9900, BW=38.7MiB/s (40.6MB/s)\n", "refused & fio's text output");
    text(format!("3;fio-3.33;job{}", ";0".repeat(120)), "refused & fio's terse output");
}

#[test]
fn a_write_counts_only_if_it_was_durable() {
    let write = |options| fio(&[job("write", 4096, options)]);
    text(write(json!({})), "refused & never synced & --overwrite=1 --fdatasync=1");
    text(write(json!({ "sync_file_range": "write:1" })), "refused & sync_file_range flushes no");
    text(write(json!({ "fdatasync": "8" })), "refused & after every write");
    text(write(json!({ "fsync": "1" })), "write_latency = 782.8us & filesystem's journal");
    let overwrite = write(json!({ "sync": "dsync", "overwrite": "1" }));
    assert_eq!(warnings(&super::import(overwrite)), "");
}

#[test]
fn units_in_cells() {
    file("cell-units-a.md", "c2: 800 at 2.5; cell-units-a c16: 4000 at 4]");
    let spaced = "clients  tps  avg latency\n8  1000 tps  8.0 ms\n16  2.1k  7600µs\n";
    text(spaced, "[b c8: 1000 at 8; b c16: 2100 at 7.6]");
    text("clients,tps\n8,100 ms\n", "refused & no unit of tps");
}

#[test]
fn emphasis() {
    file("bold-cell-a.md", "c4: 950; bold-cell-a c16: 2750]");
    text(
        "| __Build__ | `tps` |\n|:-|-:|\n| *head* | <b>950</b> |\n| v2 | _990_ (+4%) |\n",
        "[head: 950; v2: 990]",
    );
}

#[test]
fn runs_as_columns() {
    file("runs-as-columns-a.md", "[stock: 500.5 at 15.984; tuned: 800.5 at 9.994]");
    text(
        "clients,1,8\ntps,100,700\nlatency (ms),10,11.4\n",
        "[b c1: 100 at 10; b c8: 700 at 11.4]",
    );
    let settings_first = "Results\n| | m1 | m2 |\n|-|-|-|\n| clients | 8 | 8 |\n| scale | 5 | 5 |\n| tps | 100 | 200 |\n";
    text(settings_first, "[m1 c8: 100; m2 c8: 200]");
    text("\tRun 1\tRun 2\tavg\nTPS\t100\t110\t105\n", "[b: 100 110]");
}

#[test]
fn no_header() {
    let expected = "refused & the table has no header; add a line of headings";
    file("no-header-a.csv", expected);
    text("My results\n\nhead;8;100,5\nhead;16;200,5\n", expected);
}

#[test]
fn throttled_runs() {
    let named = |name| format!("head={}", fixture(&format!("kinds/{name}.txt")).display()).into();
    let found = told(read(vec![named("rate-full"), named("rate-100")], |_| ()));
    check(found, "[head c4: 661.502109 at 6.047; head throttled to about 101 tps c4: 100.502109");
    let lag = "\nrate limit schedule lag: avg 0.1 (max 1.0) ms\ninitial";
    let throttled = |tps| summary(tps).replace("\ninitial", lag);
    let expected = "[throttled to about 500 tps c8: 500 503; throttled to about 900 tps c8: 900]";
    text([500, 900, 503].map(throttled).concat(), expected);
    file("rate-died.txt", "failed] & it lasted 0.2 of its 2 seconds");
    text(throttled(500).replace("60 s", "600 s"), "failed]");
}

#[test]
fn summaries_from_web_pages_and_logs() {
    for end in ["<br/>", "#012", "&nbsp;"] {
        text(summary(100).replace('\n', end), "[b c8: 100]");
    }
    text(format!("$ pgbench -c 8 db {}", summary(100).replace('\n', " ")), "[b c8: 100]");
    text(
        summary(100).replace("initial connection time = 9.125 ms", "latency average = 80000 us"),
        "refused & not in ms",
    );
}

#[test]
fn connect_does_not_hold_for_a_run_that_spent_no_time_connecting() {
    let run = |with, without| {
        format!(
            "number of clients: 8\ntps = {with} (including connections establishing)\n\
             tps = {without} (excluding connections establishing)\n"
        )
    };
    let runs = format!("$ pgbench -C -c 8\n{}without it:\n{}", run(300, 600), run(3000, 3001));
    text(runs, "c8: 300; without it c8: 3001]");
}

#[test]
fn wait_events_of_unlike_runs_are_never_added_up() {
    let table = |heading, one, other| {
        format!(
            "{heading},wait_event_type,wait_event,count\n{one},IO,WALSync,9\n{other},Lock,tuple,1\n"
        )
    };
    text(table("scale", "10", "100"), "refused & --column scale=case");
    text(table("datname", "old", "new"), "[old: WalSync=1; new: tuple=1]");
    text(table("phase", "warm", ""), "refused & `phase` has no name in this row");
    text(table("type", "ro", "rw"), "refused & mean the same & '#1=ignore'");
    text(table("session_id", "7", "8"), "[b: WalSync=0.9 tuple=0.1]");
    let wide = "wait_event,old,new\nIO:WALSync,9,1\nLock:tuple,1,9\n";
    text(wide, "refused & add --column old=count --column new=ignore");
    let one = |options: &mut ImportOptions| {
        options.columns = vec!["old=count".into(), "new=ignore".into()]
    };
    text_with(wide, one, "[b: WalSync=0.9 tuple=0.1]");
    text("wait_event_type wait_event count\nIO WALSync 9\n", "refused & put bars, commas or tabs");
    text("wait_event | current_query\nLock:tuple | select a || b\n", "[b: tuple=1]");
}

#[test]
fn waldump_in_a_log_or_an_excerpt() {
    let whole = std::fs::read_to_string(fixture("kinds/waldump-two-commits-a.txt")).unwrap();
    text(prefixed(&whole, |_| "db-1  | ".into()), "[b: 300 B]");
    let excerpt = Vec::from_iter(whole.lines().filter(|line| !line.contains("140000"))).join("\n");
    text(excerpt, "some of pg_waldump's rows are missing");
}

#[test]
fn further_reports_of_devices() {
    let reports = [4096, 1 << 20].map(|size| fio(&[job("read", size, json!({ "bs": size }))]));
    text(reports.join("\n"), "read_latency = 488.8us & read_bandwidth = 1000MiB");
    let mut submitted = job("write", 4096, json!({ "ioengine": "libaio", "fsync": "1" }));
    submitted["sync"]["lat_ns"]["mean"] = 200.into();
    text(fio(&[submitted]), "refused & only the submission of each sync");
    text(
        "write: io=1024KB, bw=4800KB/s, iops=1200, runt= 213msec\n",
        "refused & fio's text output",
    );
    text(
        test_fsync(&[("open_sync", 900)]) + "  fsync   n/a\n",
        "refused & no figure for fdatasync",
    );
}
