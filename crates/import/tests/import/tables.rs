//! Plain tables.

use super::{import, point, points, refusal, try_import, warnings};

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
    assert!(refusal("kernel,clients,tps\nold,8,100\nnew,8,120\n").contains("--column kernel="));
    assert!(refusal("clients,head,patch\n8,100,120\n").contains("--wide"));
    assert!(
        refusal("wait_event_type,wait_event,seen\nIO,WalSync,7\n").contains("--column seen=count")
    );
    assert!(warnings(&import("clients,tps,watts\n8,100,60\n")).contains("--column watts="));
    assert!(refusal("clients,tps\n8,100\n16,fast\n").contains("run.txt:3"));
    assert!(refusal("wait_event_type,wait_event,count\nIO,,7\n").contains("has no event"));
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
    assert!(refusal("variant,tps,status\nhead,100,ok\nhead,3,failed\n").contains("`status`"));
    assert!(refusal("machine,clients,tps\nlaptop,8,10\nserver,8,500\n").contains("`machine`"));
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
