//! `import`: its exit status, the flags that it suggests, and the experiments that it writes.

use std::process::Command;

use crate::Desk;

/// Each flag in a message, as the shell words that follow `add`, `with` or another flag.
fn suggested_flags(message: &str) -> Vec<String> {
    let names = ["--column", "--decimal", "--ignore-text", "--set", "--seventh-column", "--wide"];
    let starts = message.match_indices("--").map(|(at, _)| &message[at..]);
    let flag = |rest: &str| {
        let name = names.iter().find(|name| rest.starts_with(*name))?;
        let value = &rest[name.len() + 1..];
        let length = match value.strip_prefix('\'') {
            Some(quoted) => quoted.find('\'')? + 2,
            None => value.find([' ', '\n']).unwrap_or(value.len()),
        };
        Some(rest[..name.len() + 1 + length].trim_end_matches([',', ';', '.']).to_owned())
    };
    starts.filter_map(flag).collect()
}

/// Imports `in.txt` with flags as a shell reads them. Returns whether it worked, and the messages.
fn import(desk: &Desk, flags: &str) -> (bool, String) {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("\"$0\" import in.txt --out out {flags}"));
    let output = shell.arg(env!("CARGO_BIN_EXE_flushlab")).current_dir(desk.path("")).output();
    let output = output.unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn each_flag_that_is_suggested_settles_the_matter() {
    let old = "tps = 200.0 (including connections establishing)\n\
               tps = 900.0 (excluding connections establishing)\n";
    let desk = Desk::new();
    // Whether the flags are alternatives, or are to be given together.
    for (text, are_alternatives) in [
        ("clients | tps\n8 | 7.945\n", true),
        ("clients,tps,avg latency\n8,100,80\n", true),
        ("clients,head,patched\n8,100,120\n", true),
        ("clients,my figure\n8,100\n", true),
        ("cores,clients,tps\n4,8,100\n8,8,120\n", true),
        (",tps\n4,100\n16,120\n", true),
        ("clients,tps,host\n8,100,a\n8,120,b\n", true),
        ("clients,tps,tps\n8,100,120\n", false),
        ("clients,connections,tps\n8,8,100\n", true),
        ("tps,latency\n,fortnights\n100,80\n", true),
        ("clients,tps,latency_ms\n8,7.9,1.0\n", true),
        ("clients,tps,latency_ms\n8,8000,1000\n", true),
        ("wait_event_type,wait_event,seen\nIO,WalSync,7\n", true),
        ("wait_event_type,wait_event,share\nIO,WalSync,100\n", true),
        ("cores,wait_event,count\n4,IO:WalSync,9\n8,IO:WalSync,1\n", true),
        ("load,wait_event,count\na,IO:WalSync,9\nb,IO:WalSync,1\n", true),
        ("$ pgbench -h a\ntps = 1.5\n$ pgbench -h b\ntps = 2.5\n", false),
        ("0 1 500 0 1700000000 5000 3\n0 2 500 0 1700000000 6000 4\n", true),
        (old, true),
    ] {
        desk.write("in.txt", text);
        let (_, message) = import(&desk, "");
        let flags = suggested_flags(&message);
        assert!(!flags.is_empty(), "{text}{message}");
        for flags in if are_alternatives { flags } else { vec![flags.join(" ")] } {
            let (is_done, after) = import(&desk, &flags);
            assert!(is_done && suggested_flags(&after).is_empty(), "{text}{flags}\n{after}");
        }
    }
}

#[test]
fn a_failed_point_is_saved_and_exits_with_1() {
    let desk = Desk::new();
    desk.write("died.txt", include_str!("../../../import/tests/kinds/rate-died.txt"));
    let (_, told) = desk.expect(1, "import died.txt --out out");
    assert!(told.contains("1 of 1 points failed"), "{told}");
    assert_eq!(desk.rows("out/results.csv")[0]["status"], "failed");
}

#[test]
fn flushlabs_own_table_reads_back() {
    let desk = Desk::new();
    desk.write("a.csv", "variant,case,clients,tps\nold,x,8,100\nold,x,8,110\nnew,y,8,120\n");
    desk.expect(0, "import a.csv --out one");
    desk.expect(0, "import one/runs.csv --out two");
    assert_eq!(desk.read("one/results.csv"), desk.read("two/results.csv"));
}

#[test]
fn a_configuration_and_a_command_run_as_they_are() {
    let desk = Desk::new();
    desk.write("postgresql.conf", "shared_buffers = 32MB\nwork_mem = 1MB\nwal_compression = on\n");
    desk.write("command.txt", "pgbench -i -s 2 && pgbench -c 2 -t 50 -M prepared\n");
    desk.expect(0, "import postgresql.conf command.txt --set run.repeats=1 --out mine");
    let results = desk.json("run mine/experiment.toml --out out");
    assert_eq!(results["settings"]["buffers.size"], "32MiB");
    assert_eq!(results["points"][0]["status"], "ok");
}

#[test]
fn every_parameter_is_mapped_to_a_key_that_exists() {
    let desk = Desk::new();
    let list = include_str!("../../../import/src/setup/parameters.txt");
    let mapped = list.split("[mapped]").nth(1).unwrap().split("\n[").next().unwrap();
    let keys = desk.expect(0, "keys --json").0;
    for line in mapped.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let key = line.split(' ').nth(1).unwrap();
        assert!(keys.contains(&format!("\"{key}\"")), "{line}");
    }
}
