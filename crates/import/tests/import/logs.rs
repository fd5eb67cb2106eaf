//! pgbench's logs.

use super::{details, import, points, refusal, sample, try_import, warnings};

/// One client's transactions of `latency_us` each, back to back, numbered in steps of `gap`.
fn log(client: u64, latency_us: u64, seconds: u64, gap: u64) -> String {
    let row = |number: u64| {
        let end_us = 1_700_000_000_000_000 + number * latency_us;
        format!(
            "{client} {} {latency_us} 0 {} {}\n",
            number * gap,
            end_us / 1_000_000,
            end_us % 1_000_000
        )
    };
    (1..=seconds * 1_000_000 / latency_us).map(row).collect()
}

#[test]
fn threads_add_up_even_if_their_files_were_concatenated() {
    let (fast, slow) = (log(0, 10_000, 3, 1), log(1, 50_000, 3, 1));
    let merged = try_import(&[("log.77", &fast), ("log.77.1", &slow)], |_| ()).unwrap();
    for import in [merged, import(fast + &slow)] {
        assert_eq!(points(&import, "tps")[0].2, [120.0]);
        assert_eq!(points(&import, "latency_p99_ms")[0].2, [50.0]);
        let run = import.record().points[0].measurements().next().unwrap();
        assert_eq!((run.series.len(), run.series[1].values["tps"]), (3, 120.0));
        assert!(run.series[1].values.get("latency_p99_ms").is_none_or(|&p99| p99 == 50.0));
    }
}

#[test]
fn a_sample_or_a_missing_thread_is_noticed() {
    let sampled = import(log(0, 10_000, 2, 10));
    assert!(points(&sampled, "tps")[0].2.is_empty());
    assert_eq!(points(&sampled, "latency_p50_ms")[0].2, [10.0]);
    assert!(warnings(&import(sample("pg18/txlog.19398.1"))).contains("2 of at least 4 clients"));
}

#[test]
fn an_open_seventh_column_names_its_flag() {
    let open = import(sample("pg18/txlog_retries.19447"));
    assert!(warnings(&open).contains("--seventh-column"));
    assert!(points(&open, "schedule_lag_mean_ms")[0].2.is_empty());
    let with_skips = import(sample("pg18/txlog_rate.19430"));
    assert_eq!(details(&with_skips)["runs"][0]["log"]["column_7"], "schedule_lag_us");
}

#[test]
fn only_the_last_line_may_break_off() {
    let whole = log(0, 10_000, 1, 1);
    assert!(warnings(&import(format!("{whole}0 101 100"))).contains("breaks off"));
    assert!(refusal(format!("{whole}0 101 100\n{whole}")).contains("run.txt:101"));
}

#[test]
fn old_aggregates_count_skipped_transactions_in() {
    let rows = "1500000000 40 3000 1 1 900 0 0 0 0 10\n1500000005 600 50000 1 1 800 0 0 0 0 100\n";
    let import = import(rows);
    // The first interval is not whole.
    assert_eq!(points(&import, "tps")[0].2, [100.0]);
    assert_eq!(points(&import, "latency_mean_ms")[0].2, [0.1]);
}
