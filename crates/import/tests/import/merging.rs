//! Which runs are repeats, what the others are called, and where each came from.

use super::{details, import, outcome, refusal, summary, try_import, warnings};

/// Each `@` becomes a summary, with a throughput of 1, 2, 3 and so on.
fn with_runs(outline: &str) -> String {
    let mut parts = outline.split('@');
    let start = parts.next().unwrap().to_owned();
    parts.zip(1..).fold(start, |text, (part, tps)| text + &summary(tps) + part)
}

fn names(outline: &str) -> String {
    outcome(&import(with_runs(outline))).replace(" c8", "")
}

#[test]
fn a_runs_number_and_time_tell_nothing_apart() {
    for outline in [
        "@@@",
        "Here is what I saw today.\nRun 1:\n@Run #2:\n@third run\n@Regards\n",
        "=== iteration 1/3 ===\n@=== iteration 2/3 ===\n@=== iteration 3/3 ===\n@",
        "Mon Mar  3 10:00:00 UTC 2025\n@2025-03-03T10:01:00+01:00\n@10:02\n@",
        "I ran this three times.\n$ pgbench -c 8\n@$ pgbench -c 8 -P 5\n@real 1m0.1s\n$ pgbench -c8\n@",
        "So:\n$ psql -c checkpoint\nCHECKPOINT\n@$ psql -c checkpoint\n@$ psql -c checkpoint\n@",
    ] {
        assert!(names(outline).ends_with(": 1 2 3") && !names(outline).contains(';'), "{outline}");
    }
}

#[test]
fn anything_else_names_the_variant_or_the_case() {
    for (outline, expected) in [
        ("Hi all, look at this.\nmaster:\n@patched:\n@Master:\n@", "master: 1 3; patched: 2"),
        ("# A\n## x\n@## y\n@# B\n## x\n@## y\n@", "x A: 1; y A: 2; x B: 3; y B: 4"),
        (
            "Laptop\n@patched:\n@Server\n@patched:\n@",
            "Laptop: 1; patched Laptop: 2; Server: 3; patched Server: 4",
        ),
        (
            "pgbench (16.2)\n@pgbench (17.0)\n@pgbench (16.2)\n@",
            "PostgreSQL 16.2: 1 3; PostgreSQL 17.0: 2",
        ),
        ("$ pgbench -c 8 -h a\n@$ pgbench -c 8 -h b\n@", "host a: 1; host b: 2"),
        ("/old/pgbench -c 8\n@/new/pgbench -c 8\n@", ".../old/pgbench: 1; .../new/pgbench: 2"),
        ("pgbench -c 8 # cold\n@pgbench -c 8 # warm\n@", "cold: 1; warm: 2"),
        (
            "This is on my old laptop.\n@This is on the new server.\n@",
            "This is on my old laptop.: 1; This is on the new server.: 2",
        ),
    ] {
        assert_eq!(names(outline), expected, "{outline}");
    }
    let picked = "a_run1.log:tps = 1.5\na_run2.log:tps = 2.5\nb_run1.log:tps = 9.5\n";
    assert_eq!(outcome(&import(picked)), "a.log: 1.5 2.5; b.log: 9.5");
    assert_eq!(outcome(&import("tps = 1.5 (old)\ntps = 3.5 (new, +133%)\n")), "old: 1.5; new: 3.5");
}

#[test]
fn long_sentences_that_differ_only_at_their_ends_keep_runs_apart() {
    let sentence =
        "What follows was measured after a restart and a checkpoint, on the build called";
    assert_eq!(names(&format!("{sentence} A.\n@{sentence} B.\n@")).matches(';').count(), 1);
}

#[test]
fn lines_of_two_streams_may_alternate() {
    let (old, new) = (summary(1), summary(2));
    let pairs = old.lines().zip(new.lines());
    let text = String::from_iter(pairs.map(|(old, new)| format!("pg16 | {old}\npg17 | {new}\n")));
    assert_eq!(outcome(&import(text)), "pg16 c8: 1; pg17 c8: 2");
}

#[test]
fn equal_headings_or_rows_in_different_files_are_no_repeats() {
    let files = [("x86.txt", with_runs("old:\n@new:\n@")), ("arm.txt", with_runs("old:\n@"))];
    let found = outcome(&try_import(&files, |_| ()).unwrap());
    assert_eq!(found, "old x86 c8: 1; new x86 c8: 2; old arm c8: 1");
    let files = [("x86.csv", "variant,tps\nold,1\n"), ("arm.csv", "variant,tps\nold,2\n")];
    assert_eq!(outcome(&try_import(&files, |_| ()).unwrap()), "old x86: 1; old arm: 2");
}

#[test]
fn no_password_becomes_a_name() {
    let outline = "PGPASSWORD=secret pgbench -c 8 postgres://u:secret@a/x\n";
    let text = format!("{outline}{}{}{}", summary(1), outline.replace("a/x", "b/x"), summary(2));
    let import = import(text);
    assert_eq!(import.record().points.len(), 2);
    assert!(!format!("{}{}", import.to_json(), import.record().to_json()).contains("secret"));
}

#[test]
fn each_point_names_its_files_and_lines() {
    let import = import(with_runs("old:\n@new:\n@old:\n@"));
    assert_eq!(details(&import)["points"][0]["sources"][0], ".../run.txt:2-10,22-30");
    assert_eq!(details(&import)["runs"][2]["sources"][0], ".../run.txt:12-20");
    assert!(import.to_string().contains("run.txt:2-10,22-30"));
}

#[test]
fn what_the_text_leaves_open_gets_a_warning() {
    let looped = import(with_runs("for db in a b; do pgbench -c 8 $db; done\n@@"));
    assert!(warnings(&looped).contains("`dbname $db` may have changed"));
}

#[test]
fn labels_that_may_stand_below_their_runs_are_refused() {
    let message = refusal(with_runs("@(old)\n@(new)\n"));
    assert!(message.contains("run.txt:1") && message.contains("above each run"), "{message}");
    assert_eq!(names("old:\n@new:\n@(new)\n"), "old: 1; new: 2");
}

#[test]
fn what_only_resembles_noise_or_a_time_is_a_name() {
    for (one, other) in [
        ("pgbench: master", "pgbench: patched"),
        ("user 1", "user 2"),
        ("mix 80:20", "mix 50:50"),
        ("ratio 1:10", "ratio 1:50"),
        ("max_wal_size=1073741824", "max_wal_size=1610612736"),
    ] {
        assert_eq!(names(&format!("{one}\n@{other}\n@")), format!("{one}: 1; {other}: 2"));
    }
    assert_eq!(names("Enter password:\n@@"), "run: 1 2");
    assert_eq!(names("pool: 100 clients\n@pool: 200 clients\n@"), "clients 100: 1; clients 200: 2");
}

#[test]
fn the_name_is_the_one_that_a_reader_would_take() {
    for (outline, expected) in [
        ("Host: a\nRAM: 1 GB\n@Host: b\nRAM: 8 GB\n@", "Host: a: 1; Host: b: 2"),
        ("**Host**: a\n@**Host**: b\n@", "Host: a: 1; Host: b: 2"),
        ("<details><summary>old</summary>\n@<details><summary>new</summary>\n@", "old: 1; new: 2"),
        (
            "This is what I get if I use no pooler:\n@pooled:\n@",
            "This is what I get if I use no pooler: 1; pooled: 2",
        ),
    ] {
        assert_eq!(names(outline), expected, "{outline}");
    }
    let files = [("head/monday.log", summary(1)), ("patch/friday.log", summary(2))];
    let found = outcome(&try_import(&files, |_| ()).unwrap());
    assert_eq!(found, "head/monday c8: 1; patch/friday c8: 2");
}

#[test]
fn a_prefix_that_changes_with_each_line_divides_no_run() {
    let forms: [fn(usize, &str) -> String; 3] = [
        |at, line| format!("[{at}.500s] {line}\n"),
        |at, line| format!("task-{at}a {line}\n"),
        |at, line| format!("{{\"id\":\"x{at}\",\"msg\":\"{line}\"}}\n"),
    ];
    for form in forms {
        let text = String::from_iter(summary(5).lines().enumerate().map(|(at, own)| form(at, own)));
        assert_eq!(outcome(&import(&text)), "run c8: 5", "{text}");
    }
    assert_eq!(outcome(&import("-tps = 1.5\n+tps = 2.5\n")), "run: 1.5; added: 2.5");
}

#[test]
fn files_that_differ_only_in_their_endings_are_no_repeats() {
    let points = |first, second| {
        let import = try_import(&[(first, summary(1)), (second, summary(2))], |_| ()).unwrap();
        import.record().points.len()
    };
    assert_eq!(points("out.log", "out.txt"), 2);
    assert_eq!(points("out_run1.log", "out_run2.txt"), 1);
}
