//! `postgresql.conf`, dumps of `pg_settings` and pgbench's command line.

use std::collections::BTreeMap;

use flushlab_import::Import;

use super::{details, import, refusal, try_import, warnings};

/// A section's keys, as `key=value` with spaces between.
fn section(import: &Import, name: &str) -> String {
    import.experiment().unwrap().parse::<toml::Table>().unwrap();
    let section = details(import)["experiment"]["sections"][name].clone();
    let keys: BTreeMap<String, serde_json::Value> = serde_json::from_value(section).unwrap();
    let pairs = keys.iter().map(|(key, value)| format!("{key}={value}").replace('"', ""));
    Vec::from_iter(pairs).join(" ")
}

fn base(text: &str) -> String {
    section(&import(text), "base")
}

fn listed(import: &Import, list: &str) -> String {
    details(import)["experiment"][list].to_string()
}

#[test]
fn values_are_read_as_postgres_reads_them() {
    for (lines, expected) in [
        ("shared_buffers = 8GB # a quarter", "buffers.size=8GiB"),
        ("Shared_Buffers 16384", "buffers.size=128MiB"),
        ("shared_buffers='1.5 GB'", "buffers.size=1536MiB"),
        ("shared_buffers\t=\t0x100\t# hexadecimal", "buffers.size=2MiB"),
        ("shared_buffers = 1027kB", "buffers.size=1MiB"),
        ("commit_siblings = 010", "wal.commit_siblings=8"),
        ("max_wal_size = 2048", "checkpoint.max_wal_size=2GiB"),
        ("checkpoint_timeout = 900", "checkpoint.timeout=15min"),
        ("commit_delay = 1000", "wal.commit_delay=1ms"),
        ("fsync = of", "wal.fsync=false"),
        ("fsync = 'T'", "wal.fsync=true"),
        ("synchronous_commit = local", "wal.synchronous_commit=true"),
        ("wal_buffers = -1", "wal.buffers=auto"),
        ("wal_buffers = 0", "wal.buffers=32KiB"),
        ("transaction_buffers = 0", "clog.buffers=auto"),
        ("transaction_buffers = 1MB", "clog.buffers=128"),
        ("wal_compression = yes", "wal.compression=pglz"),
        ("wal_level = hot_standby", "wal.level=replica"),
        ("wal_sync_method = open_datasync\ndebug_io_direct = 'wal'", "wal.io=direct"),
        ("max_locks_per_transaction = 100", "locks.fast_path_slots=128"),
        ("max_locks_per_transaction = 100\nserver_version = 17.2", "engine.version=17"),
        ("autovacuum = on\ntrack_counts = off", "vacuum.auto=false"),
        ("autovacuum_vacuum_insert_threshold = -1", "vacuum.after_inserts=false"),
        ("autovacuum_vacuum_cost_delay = 0.5", "vacuum.cost_delay=500us"),
        ("autovacuum_vacuum_cost_delay = -1\nvacuum_cost_delay = 5", "vacuum.cost_delay=5ms"),
        ("vacuum_cost_delay = 5\nvacuum_cost_limit = 900", "vacuum.cost_limit=900"),
        ("autovacuum_vacuum_cost_limit = 50\nvacuum_cost_limit = 900", "vacuum.cost_limit=50"),
        ("postgres=# ALTER SYSTEM SET fsync TO 'off';\nALTER SYSTEM", "wal.fsync=false"),
        ("#fsync = off\n", ""),
    ] {
        assert_eq!(base(lines), expected, "{lines}");
    }
}

#[test]
fn a_bad_value_is_refused_at_its_line() {
    for (line, cause) in [
        ("shared_buffers = 8gb", "whose case matters"),
        ("shared_buffers = 8kB", "outside the limits"),
        ("shared_buffers = -1", "negative"),
        ("shared_buffers = '8GB", "closing quote"),
        ("shared_buffers =", "no value"),
        ("shared_buffers is large", "cannot be read"),
        ("checkpoint_completion_target = 0,9", "not a number"),
        ("fsync = o", "neither on nor off"),
    ] {
        let message = refusal(format!("port = 5432\n{line}\n"));
        assert!(message.contains("run.txt:2") && message.contains(cause), "{message}");
    }
}

#[test]
fn whatever_has_no_key_is_listed_and_no_secret_is() {
    let import = import(
        "work_mem = 4MB\nhuge_pages = on\narchive_mode = off\nwal_level = logical\n\
         shared_bufers = 1GB\ncitus.token = 'secret'\nprimary_conninfo = 'password=secret'\n\
         fsync = on\nfsync = off\n",
    );
    assert_eq!(listed(&import, "no_effect"), r#"["archive_mode","primary_conninfo","work_mem"]"#);
    assert!(listed(&import, "overridden").contains("run.txt:8"));
    for text in [import.to_string(), import.experiment().unwrap()] {
        for part in ["huge_pages = on", "logical decoding", "mean shared_buffers?", "citus.token"] {
            assert!(text.contains(part), "{part} in {text}");
        }
        assert!(text.contains("work_mem") && !text.contains("secret"));
    }
}

#[test]
fn every_layout_of_a_dump_reads_alike() {
    for dump in [
        "      name      | setting | unit\n----------------+---------+------\n \
         shared_buffers | 32768   | 8kB\n fsync          | off     |\n(2 rows)\n",
        "setting|unit|name\n16384|16kB|shared_buffers\noff||fsync\n(2 rows)\n",
        "name,setting,unit,short_desc\nshared_buffers,262144,kB,\"A, b\"\nfsync,off,,C\n",
        "My server\n\nname,setting,unit\nshared_buffers,256,MB\nbgwriter_delay,200,ms\nfsync,off,\n",
        "shared_buffers|32768\nfsync|off\n",
        "-[ RECORD 1 ]---\nname    | shared_buffers\nsetting | 256\nunit    | MB\n\
         -[ RECORD 2 ]---\nname    | fsync\nsetting | off\nunit    |\n",
        "name | setting | description\nshared_buffers | 256MB | A.\nfsync | off | B.\n",
        " shared_buffers\n----------------\n 256MB\n(1 row)\n\n fsync\n-------\n off\n(1 row)\n",
    ] {
        assert_eq!(base(dump), "buffers.size=256MiB wal.fsync=false", "{dump}");
    }
    let old = base("name,setting\nserver_version,9.6.24\nmax_wal_size,64\n");
    assert_eq!(old, "checkpoint.max_wal_size=1GiB engine.version=9.6");
}

#[test]
fn includes_are_followed_and_the_automatic_file_comes_last() {
    let main = "fsync = off\ninclude_dir 'conf.d'\ninclude 'gone.conf'\ncommit_siblings = 1\n";
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    };
    write("conf.d/a.conf", "fsync = on\ncommit_siblings = 2\n");
    let automatic = write("postgresql.auto.conf", "commit_siblings = '3'\n");
    let import = super::read(vec![automatic, write("postgresql.conf", main)], |_| ()).unwrap();
    assert_eq!(section(&import, "base"), "wal.commit_siblings=3 wal.fsync=true");
    assert!(listed(&import, "not_followed").contains("gone.conf"));
    assert!(refusal("include 'run.txt'\n").contains("cycle"));
}

#[test]
fn a_command_is_read_in_any_spelling() {
    for command in [
        "pgbench -c 8 -j 2 -T 30 -M prepared -S bench",
        "$ sudo -u postgres /usr/bin/pgbench -nSc8 -j2 \\\n>  -T30 -Mprepared bench 2>&1 | tee a",
        "env LANG=C pgbench bench --cli=8 --jobs 2 --time=30\n  --protocol prepared -b sel",
        "su - postgres -c \"pgbench -d -c 8 -j 2 -T 30 -M prepared -S\"",
        "#!/bin/sh\n# pgbench -c 99\ncreatedb pgbench -e\npgbench –c 8 -j 2 -T 30 -M prepared -S",
    ] {
        let expected = "run.duration=30s workload.clients=8 workload.jobs=2 \
                        workload.protocol=prepared workload.script=select-only";
        assert_eq!(base(command), expected, "{command}");
    }
    assert!(refusal("pgbench -c $n").contains("shell's variable"));
    assert!(refusal("pgbench -T 5 -t 5").contains("either"));
}

#[test]
fn a_commands_tables_scripts_and_connection_are_mapped() {
    let import = import(
        "pgbench -i -s 50 -F 90 --unlogged-tables && PGOPTIONS='-c synchronous_commit=off' \
         pgbench -s 7 -c 4 -t 25 -b tpcb@3 -f gone.sql -D nRows=9 --warp postgres://u:secret@db/x",
    );
    assert_eq!(
        section(&import, "base"),
        "run.transactions=100 wal.synchronous_commit=false workload.clients=4 \
         workload.files=[builtin:tpcb-like@3,gone.sql] workload.jobs=1 workload.logged=false \
         workload.scale=50 workload.transport=network workload.variables.nRows=9"
    );
    let unmodelled = listed(&import, "not_modelled");
    assert!(unmodelled.contains("--fillfactor=90") && unmodelled.contains("--warp"));
    assert!(warnings(&import).contains("gone.sql is not here"));
    assert!(!import.experiment().unwrap().contains("secret"));
}

#[test]
fn several_commands_are_cases_and_named_files_are_variants() {
    let import = import("pgbench -i -s 5\npgbench -c 1\npgbench -i -s 9\npgbench -c 8\n");
    assert_eq!(section(&import, "cases.command-1"), "workload.clients=1 workload.scale=5");
    assert_eq!(section(&import, "cases.command-2"), "workload.clients=8 workload.scale=9");

    let files = [("a.conf", "fsync = on\nwal_buffers = -1"), ("b.conf", "fsync = off")];
    let named = try_import(&files, |options| {
        options.files[1] = format!("no \"sync\"={}", options.files[1].display()).into();
    });
    assert_eq!(section(&named.unwrap(), "variants.'no \"sync\"'"), "wal.fsync=false");
}

#[test]
fn a_psql_session_is_read_as_the_server_would() {
    let session = "db=# select name, setting from pg_settings;\nname|setting\nfsync|off\n\ndb=#\n";
    assert_eq!(base(session), "wal.fsync=false");
    assert_eq!(base("db=# ALTER SYSTEM SET fsync = off;\nfsync = on\n"), "wal.fsync=false");
    let undone = "ALTER SYSTEM SET fsync = off;\nALTER SYSTEM RESET fsync;\n";
    assert!(refusal(undone).contains("run.txt:2: fsync: RESET cannot be followed"));
}
