//! Plain tables.

use super::{import, outcome, point, points, refusal, try_import, warnings};

#[test]
fn every_dialect_reads_alike() {
    for text in [
        "variant,clients,tps\nhead,8,1234.5\nhead,8,1300\n",
        "Results of May\n\nVariant;Clients;TPS\nhead;8;1.234,5\n;;\nhead;8;1.300\nTotal;;2.534,5\n",
        "\"variant\", \"clients\", \"tps\"\n\"head\", \"8\", \"1,234.5\"\n\"head\", \"8\", \"1,300\"\n",
        "tps\tclients\tvariant\n1234.5\t8.0\thead\n1300\t8\thead",
        "| variant | clients | tps |\n|---|---|---|\n| head | 8 | 1234.5 |\n| head | 8 | 1300 |\n",
        "> variant  clients     tps\n> ------------------------\n> head  8  1234.5\n> head  8  1300\n",
    ] {
        assert_eq!(points(&import(text), "tps"), [point("head", 8, &[1234.5, 1300.0])], "{text}");
    }
}

#[test]
fn what_is_ambiguous_names_its_flag() {
    assert!(refusal("clients;tps\n8;1.234\n").contains("--decimal"));
    assert!(
        refusal("clients,tps,latency\n8,100,80\n").contains("--column latency=latency_mean_ms:ms")
    );
    assert!(refusal("cores,clients,tps\n4,8,100\n8,8,120\n").contains("--column cores="));
    assert!(refusal("clients,head,patch\n8,100,120\n").contains("--wide"));
    assert!(
        refusal("wait_event_type,wait_event,seen\nIO,WalSync,7\n").contains("--column seen=count")
    );
    assert!(warnings(&import("clients,tps,watts\n8,100,60\n")).contains("--column watts="));
    assert!(refusal("clients,tps\n8,100\n16,fast\n").contains("run.txt:3"));
    assert!(refusal("wait_event_type,wait_event,count\nIO,,7\n").contains("has no event"));
    let damaged = "wait_event_type,wait_event,count\nIO,WalSync,7\nLock,tuple,NaN\nIO,WalWrite,1\n";
    assert!(refusal(damaged).contains("run.txt:3"));
}

#[test]
fn flags_settle_it() {
    let wide = try_import(&[("t.csv", "n;head;patch\n8;1.234;2\n")], |options| {
        options.columns = vec!["n=clients".into()];
        (options.wide, options.decimal) = (Some("tps".into()), Some(','));
    });
    assert_eq!(
        points(&wide.unwrap(), "tps"),
        [point("head", 8, &[1234.0]), point("patch", 8, &[2.0])]
    );
    let micros = try_import(&[("t.csv", "tps,latency\n100,250\n")], |options| {
        options.columns = vec!["Latency=latency_p99_ms:us".into()];
        options.set = vec!["workload.clients=4".into()];
    });
    assert_eq!(points(&micros.unwrap(), "latency_p99_ms"), [point("t", 4, &[0.25])]);
}

#[test]
fn rows_with_times_are_a_series() {
    let import = import("time_s,tps,Latency (µs)\n1,100,4000\n2,300,2000\n1,50,1000\n");
    assert_eq!(points(&import, "tps"), [point("run", 0, &[200.0, 50.0])]);
    assert_eq!(points(&import, "latency_mean_ms")[0].2, [2.5, 1.0]);
}

#[test]
fn single_samples_of_wait_events_are_counted() {
    let import =
        import("wait_event_type,wait_event\nIO,WALSync\n,\nIO,WALSync\nLWLock,WALWriteLock\n");
    assert_eq!(points(&import, "wait_share.IO.WalSync")[0].2, [0.5]);
    assert_eq!(points(&import, "wait_share.LWLock.WALWrite")[0].2, [0.25]);
    assert_eq!(points(&import, "wait_share.CPU.CPU")[0].2, [0.25]);
}

#[test]
fn unlike_rows_are_never_averaged() {
    let failed = import("variant,tps,status\nhead,100,ok\nhead,3,failed\n");
    assert_eq!(outcome(&failed), "head ok: 100; head failed: failed");
    let machines = import("clients,tps,machine\n8,10,laptop\n8,500,server\n");
    assert_eq!(outcome(&machines), "laptop c8: 10; server c8: 500");
    assert!(refusal("variant,clients,tps\nhead,1,100\n,8,800\n").contains("run.txt:3"));
    let summed = import("clients,run,tps\n8,1,1000\n8,2,1100\n8,avg,1050\n8,StdDev,70\n");
    assert_eq!(points(&summed, "tps"), [point("run", 8, &[1000.0, 1100.0])]);
}

#[test]
fn tables_under_headings_are_variants() {
    let import = import("master:\nclients | tps\n8 | 800\n\npatched:\nclients | tps\n8 | 1200\n");
    assert_eq!(
        points(&import, "tps"),
        [point("master", 8, &[800.0]), point("patched", 8, &[1200.0])]
    );
}

#[test]
fn a_pasted_throughput_may_have_points_between_its_thousands() {
    assert!(refusal("clients\ttps\n1\t950\n8\t7.512\n").contains("--decimal"));
    let latencies = import("clients\ttps\tlatency_ms\n8\t950\t7.512\n");
    assert_eq!(points(&latencies, "latency_mean_ms")[0].2, [7.512]);
}

#[test]
fn weighted_wait_events_are_not_single_samples() {
    let table =
        |column| format!("wait_event_type,wait_event,{column}\nIO,WalSync,0.75\nLock,tuple,0.25\n");
    assert_eq!(points(&import(table("share")), "wait_share.IO.WalSync")[0].2, [0.75]);
    assert!(refusal(table("total_ms")).contains("--column total_ms="));
}

#[test]
fn the_flag_that_is_advised_is_one_word_of_a_shell() {
    let import = import("clients,tps,Bob's $watts\n8,100,60\n");
    assert!(
        warnings(&import).contains(r"--column 'Bob'\''s $watts=NAME'"),
        "{}",
        warnings(&import)
    );
}

#[test]
fn pasted_forms_read_as_they_were_meant() {
    for (text, expected) in [
        ("clients,tps,latency\n,1/s,us\n8,1000,8000\n", "run c8: 1000 at 8"),
        ("| clients | Throughput |\n|-|-|\n| | (ktps) |\n| 8 | 1.5 |\n", "run c8: 1500"),
        ("variant,tps,note\nhead,100,\"a\nb, c\"\nHead,110,\"a\nb, c\"\n", "head: 100 110"),
        ("clients,tps run 1,tps run 2\n8,100,110\n", "run c8: 100 110"),
        (
            ",old,,new,\nclients,tps,lat_ms,tps,lat_ms\n8,100,80,200,40\n",
            "old c8: 100 at 80; new c8: 200 at 40",
        ),
        (
            "## ro\nclients|tps\n8|100\n\n## rw\ntps|clients\n50|8\nThat is all.\n",
            "ro c8: 100; rw c8: 50",
        ),
        (
            "|clients|tps|\n|-|-|\n|**old**||\n|8|100|\n|**new**||\n|8|120|\n",
            "old c8: 100; new c8: 120",
        ),
        (
            "host,build,tps\na,head,100\nb,head,300\na,v2,110\n",
            "head a: 100; head b: 300; v2 a: 110",
        ),
        (",clients,tps\n0,8,100\n1,8,110\n", "run c8: 100 110"),
        ("sep=;\nclients;tps\n8;100\n", "run c8: 100"),
    ] {
        assert_eq!(outcome(&import(text)), expected, "{text}");
    }
    assert!(refusal("variant,tps\n\"head,100\nv2,110\n").contains("never closed"));
    assert!(refusal("clients,tps\n,MB/s\n8,100\n").contains("`MB/s` is no unit"));
}

#[test]
fn throughput_is_checked_against_clients_and_latency() {
    let table = |tps, latency| format!("clients | tps | latency_ms\n8 | {tps} | {latency}\n");
    assert!(refusal(table("7.945", "1.0")).contains("keep 0.008 clients busy"));
    assert!(refusal(table("8000", "1000")).contains("latency_mean_ms:us"));
    assert!(warnings(&import(table("100", "2.5"))).contains("throttled"));
    // Here the latency proves that the point is a decimal one.
    let proven = import(table("812.345", "9.848"));
    assert_eq!(
        (outcome(&proven), warnings(&proven)),
        ("run c8: 812.345 at 9.848".into(), "".into())
    );
}

#[test]
fn a_table_beyond_a_limit_is_refused() {
    let rows = String::from_iter((0..10_001).map(|number| format!("v{number},1\n")));
    assert!(
        refusal(format!("variant,tps\n{rows}"))
            .contains("run.txt:10002: the limit is 10000 points")
    );
}

/// The points under `--wide`, or else the refusal's help.
fn wide(text: &str, metric: &str, columns: &[&str]) -> String {
    let result = try_import(&[("t.txt", text)], |options| {
        options.wide = Some(metric.into());
        options.columns = Vec::from_iter(columns.iter().map(|&flag| flag.into()));
    });
    result.map_or_else(|error| error.help().unwrap_or_default().to_owned(), |own| outcome(&own))
}

#[test]
fn only_figures_of_the_metric_become_variants() {
    let numbered = |heading| format!("{heading},old\n1,100\n2,300\n");
    assert!(wide(&numbered("query"), "tps", &[]).contains("--column query=case"));
    assert!(wide(&numbered(""), "tps", &[]).contains("'#1=case'"));
    assert_eq!(wide(&numbered("query"), "tps", &["query=case"]), "old 1: 100; old 2: 300");
    assert_eq!(wide(&numbered("new"), "tps", &["new=tps@new"]), "new: 1 2; old: 100 300");
    for others in ["new/old", "Speedup factor", "threads", "new (ms)"] {
        let table = format!("clients,old tps,new,{others}\n8,100,200,2\n");
        assert_eq!(wide(&table, "tps", &[]), "old c8: 100; new c8: 200", "{others}");
    }
    assert_eq!(wide("clients,0 us,50 us\n8,1,2\n", "tps", &[]), "0 us c8: 1; 50 us c8: 2");
    let micros = "clients,old (us),new (us)\n8,100,200\n";
    assert!(refusal(micros).contains("--wide latency_mean_ms"));
    assert_eq!(wide(micros, "latency_mean_ms", &[]), "old c8: at 0.1; new c8: at 0.2");
}

#[test]
fn labels_and_values_may_stand_anywhere() {
    for (text, expected) in [
        ("  a  b\nro 1 2\nread write 3 4\n", "a ro: 1; b ro: 2; a read write: 3; b read write: 4"),
        ("a\tb\nro\t1\t2\nrw\t3\t4\n", "a ro: 1; b ro: 2; a rw: 3; b rw: 4"),
        ("   a  b\n1 client  1  2\n8 clients  3  4\n", "a c1: 1; b c1: 2; a c8: 3; b c8: 4"),
        ("query,clients,a\nro,8,1\nrw,2,3\n", "a ro c8: 1; a rw c2: 3"),
        ("clients 1 8\na 1 3\nb 2 4\n", "a c1: 1; b c1: 2; a c8: 3; b c8: 4"),
    ] {
        assert_eq!(wide(text, "tps", &[]), expected, "{text}");
    }
    for (text, expected) in [
        ("# clients tps\n8 100\n", "run c8: 100"),
        ("clients,throughput,latency\n,tps,ms\n8,100,80\n", "run c8: 100 at 80"),
        ("name  tps\nro  1\nrw at 10 rows  2\n", "ro: 1; rw at 10 rows: 2"),
        ("clients,kTPS\n8,1.5\n", "run c8: 1500"),
        ("clients|tps\n8|**100** 🚀\n", "run c8: 100"),
        ("run,tps\n1 (cold),1\n2 (warm),2\n", "1 (cold): 1; 2 (warm): 2"),
        ("|x|a|b|Gain factor|\n|-|-|-|-|\n|tps|1|2|2|\n", "a: 1; b: 2"),
        (
            "| x | a | b |\n|-|-|-|\n| tps (excluding connections establishing) | 1 | 2 |\n",
            "a: 1; b: 2",
        ),
        ("  a  b\ntps  1  2\nlatency average  5 ms  6 ms\n", "a: 1 at 5; b: 2 at 6"),
    ] {
        assert_eq!(outcome(&import(text)), expected, "{text}");
    }
    assert!(refusal("| | tps |\n|-|-|\n| 1 | 100 |\n| 2 | 300 |\n").contains("'#1=case'"));
    assert!(warnings(&import("name tps\nro 1\nread write 2\n")).contains("read as a title"));
    assert!(refusal("My results\n1 100\n8 500\n").contains("the table has no header"));
}
