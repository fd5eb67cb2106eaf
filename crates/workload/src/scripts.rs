//! The keys that bring users' own pgbench scripts, tables and variables.

use flushlab_settings::condition::is;
use flushlab_settings::{FileRules, Key, Kind};

const SCRIPT: &str = "workload.script";
/// pgbench's `MAX_SCRIPTS`.
const MOST_SCRIPTS: usize = 128;

pub(crate) fn keys() -> Vec<Key> {
    let of_files =
        |name, help, rules| Key::new(name, help, (Kind::Files(rules), false), "[]", None);
    let plain = FileRules { most: MOST_SCRIPTS, has_weights: false, built_in: &[] };
    let built_in = &["tpcb-like", "simple-update", "select-only"];
    let files = of_files(
        "workload.files",
        "pgbench script files, each with an optional `@WEIGHT`, as `pgbench -f` takes them. \
         `builtin:NAME` stands for `pgbench -b NAME`. They make `workload.script` `custom`.",
        FileRules { has_weights: true, built_in, ..plain },
    );
    let setup = of_files(
        "workload.setup",
        "An SQL file that creates and fills your own tables, or adds to pgbench's, before the run.",
        FileRules { most: 1, ..plain },
    );
    let background = of_files(
        "workload.background",
        "pgbench script files that run beside the clients, unmeasured. Each has one session, \
         which repeats it from before the warm-up until the measurement ends.",
        plain,
    );
    let variables = Key::new(
        "workload.variables.*",
        "A variable of the scripts and the set-up, as `pgbench -D` defines it. Its name is \
         case-sensitive. If it is empty, it is not defined.",
        (Kind::Variable, false),
        "",
        None,
    );
    let has_tables =
        is(SCRIPT, ["tpcb-like", "simple-update", "select-only", "savepoints", "custom"]);
    let beside_any = [setup, background, variables].map(|key| key.only_when(has_tables.clone()));
    [files.only_when(is(SCRIPT, ["custom"]))].into_iter().chain(beside_any).collect()
}
