//! pgbench's summaries, and which files make one run.

use flushlab_measure::Status;

use super::{details, import, point, points, refusal, sample, try_import, warnings};

fn old_summary(kind: &str, clients: u64, separator: &str, tps: f64) -> String {
    format!(
        "starting vacuum...end.\ntransaction type: {kind}\nscaling factor: 10\nquery mode: simple\n\
         number of clients: {clients}\nnumber of threads: {clients}\nduration: 10 s\n\
         number of transactions actually processed: {}\nlatency average{separator} 4.000 ms\n\
         tps = {:.6} (including connections establishing)\n\
         tps = {tps:.6} (excluding connections establishing)\n",
        tps * 10.0,
        tps - 1.0
    )
}

#[test]
fn old_versions_give_the_throughput_without_connecting() {
    for (kind, separator, script) in [
        ("TPC-B (sort of)", ":", "tpcb-like"),
        ("Update only pgbench_accounts", ":", "simple-update"),
        ("SELECT only", ":", "select-only"),
        ("<builtin: simple update>", " =", "simple-update"),
    ] {
        let import = import(old_summary(kind, 8, separator, 2000.0));
        assert_eq!(points(&import, "tps"), [point("run", 8, &[2000.0])]);
        assert_eq!(points(&import, "latency_mean_ms")[0].2, [4.0]);
        assert_eq!(import.record().settings["workload.script"].to_string(), script);
    }
}

#[test]
fn old_versions_give_the_throughput_with_reconnecting() {
    let summary = "duration: 10 s\nnumber of transactions actually processed: 2000\n\
                   tps = 200.000000 (including connections establishing)\n\
                   tps = 900.000000 (excluding connections establishing)\n";
    let set = vec!["workload.reconnect=on".to_owned()];
    let import = try_import(&[("run.txt", summary)], |options| options.set = set).unwrap();
    assert_eq!(points(&import, "tps")[0].2, [200.0]);
}

#[test]
fn a_loops_output_is_a_sweep_with_repeats() {
    let runs = [(1, 100.0), (2, 190.0), (1, 102.0), (2, 194.0)];
    let text =
        runs.map(|(clients, tps)| old_summary("TPC-B (sort of)", clients, ":", tps)).concat();
    let import = import(text);
    let expected = [point("run", 1, &[100.0, 102.0]), point("run", 2, &[190.0, 194.0])];
    assert_eq!(points(&import, "tps"), expected);
    assert_eq!(import.record().axes, ["workload.scale", "workload.clients"]);
}

#[test]
fn files_and_folders_name_the_variants() {
    let run = |clients, tps| old_summary("SELECT only", clients, ":", tps);
    let files = [
        ("head_c4_run1.txt", run(4, 10.0)),
        ("head_c4_run2.txt", run(4, 11.0)),
        ("v2-c4.txt", run(4, 12.0)),
    ];
    let expected = [point("head", 4, &[10.0, 11.0]), point("v2", 4, &[12.0])];
    assert_eq!(points(&try_import(&files, |_| ()).unwrap(), "tps"), expected);
    let files = [("head/out.txt", run(4, 10.0)), ("patch/out.txt", run(4, 12.0))];
    let expected = [point("head", 4, &[10.0]), point("patch", 4, &[12.0])];
    assert_eq!(points(&try_import(&files, |_| ()).unwrap(), "tps"), expected);
}

#[test]
fn progress_joins_its_summary_wherever_it_stands() {
    let (out, err) = (sample("pg18/progress.txt"), sample("pg18/progress.stderr.txt"));
    let apart = try_import(&[("a.txt", &out), ("b.txt", &err)], |_| ()).unwrap();
    for import in [apart, import(format!("{out}{err}")), import(format!("{err}{out}"))] {
        let [point] = &import.record().points[..] else { panic!("{import}") };
        assert_eq!(point.values("tps"), [597.050152]);
        assert_eq!(point.measurements().next().unwrap().series.len(), 5);
    }
}

#[test]
fn each_sign_of_an_abort_is_flagged() {
    let timed = sample("pg18/plain.txt");
    for text in [
        sample("pg18/aborted.txt"),
        format!("{timed}{}", sample("pg18/aborted.stderr.txt")),
        format!(
            "client 3 aborted in state 9: ERROR:  deadlock\n{}",
            old_summary("SELECT only", 4, ":", 50.0)
        ),
        timed.replace("duration: 2 s", "duration: 60 s"),
        timed[..timed.find("latency average").unwrap()].to_owned(),
    ] {
        let import = import(&text);
        assert_eq!(details(&import)["runs"][0]["aborted"], true, "{text}");
        assert_eq!(import.record().points[0].status, Status::Failed);
        assert!(warnings(&import).contains("aborted"));
    }
}

#[test]
fn damage_is_refused_at_its_line() {
    assert!(refusal(sample("pg18/plain.txt").replace("661.5", "66l.5")).contains("run.txt:13"));
    assert!(refusal(b"\x1f\x8b\x08\0\0").contains("not text"));
    assert!(refusal("").contains("no results"));
}

#[test]
fn a_heading_keeps_its_name_beside_clients_and_numbered_runs() {
    let run = |tps| format!("tps = {tps} (without initial connection time)\n");
    let [a, b, c, d] = [600, 610, 900, 910].map(run);
    let text = format!(
        "master, 4 clients:\nrun 1\n{a}run 2\n{b}patched 4 clients:\nRun 1:\n{c}Run 2:\n{d}"
    );
    let expected = [point("master", 4, &[600.0, 610.0]), point("patched", 4, &[900.0, 910.0])];
    assert_eq!(points(&import(text), "tps"), expected);

    let files = [("old/run1/out.txt", a), ("old/run2/out.txt", b), ("new/run1/out.txt", c)];
    let expected = [point("old", 0, &[600.0, 610.0]), point("new", 0, &[900.0])];
    assert_eq!(points(&try_import(&files, |_| ()).unwrap(), "tps"), expected);
}

#[test]
fn a_throughput_that_was_retyped_or_cut_off_is_not_believed() {
    assert!(refusal("tps = 21,206 (excluding connections establishing)\n").contains("thousands"));
    let cut = import("duration: 2 s\nnumber of transactions actually processed: 1339\ntps = 6");
    assert!(warnings(&cut).contains("cut off") && points(&cut, "tps")[0].2.is_empty());
}
