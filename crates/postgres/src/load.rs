//! Bringing a new cluster to the state that the engine starts from: tables that were just loaded and
//! checkpointed, an empty buffer pool, and no spare WAL segment.

use super::benchmark::Benchmark;
use super::cluster::Cluster;
use super::scripts::{SETUP, Scripts};

const RANDOM_FILLER: &str = "left(md5(aid || 'a') || md5(aid || 'b') || md5(aid || 'c'), 84)";
/// The indexes are filled along with the table, since building them afterwards would set the hints.
/// A synchronized scan could start in the middle, and so change the order of the rows.
const UNHINT_ACCOUNTS: [&str; 6] = [
    "SET synchronize_seqscans = off",
    "CREATE TEMPORARY TABLE flushlab_accounts AS TABLE pgbench_accounts",
    "TRUNCATE pgbench_accounts",
    "ALTER TABLE pgbench_accounts SET (autovacuum_enabled = off)",
    "INSERT INTO pgbench_accounts TABLE flushlab_accounts",
    "DROP TABLE flushlab_accounts",
];
/// psql would roll it back in silence. The two times are equal only in a transaction's first statement.
const REFUSE_OPEN_TRANSACTION: &str = "DO $$ BEGIN IF now() <> statement_timestamp() THEN \
    RAISE 'the file of workload.setup ends inside a transaction; add COMMIT'; END IF; END $$";
/// 16384 is `FirstNormalObjectId`: every relation that initdb did not make.
const PREWARM: &str = "SELECT pg_prewarm(oid) FROM pg_class \
                       WHERE oid >= 16384 AND relkind IN ('r', 'i', 'm', 't') ORDER BY relpages DESC";

pub(super) fn load(cluster: &mut Cluster<'_>, benchmark: &Benchmark) -> Result<(), String> {
    let scripts = &benchmark.scripts;
    scripts.write(&cluster.home)?;
    if scripts.has_pgbench_tables {
        initialize(cluster, benchmark)?;
    }
    if scripts.setup.is_some() {
        set_up(cluster, scripts)?;
    }
    let mut statements = Vec::new();
    if scripts.has_pgbench_tables && benchmark.is_unhinted {
        statements.extend(UNHINT_ACCOUNTS);
    }
    if !scripts.has_pgbench_tables && scripts.measured.iter().any(|it| it.built_in().is_some()) {
        // pgbench counts the branches before it runs any built-in script.
        statements.push("CREATE TABLE IF NOT EXISTS pgbench_branches ()");
    }
    statements.extend(benchmark.prewarm.then_some("CREATE EXTENSION IF NOT EXISTS pg_prewarm"));
    // The load's rows may be counted after its vacuum, which would make autovacuum due at once.
    statements.extend(["SELECT pg_stat_reset()", "SELECT pg_switch_wal()"]);
    execute(cluster, "preparing", &statements)?;
    cluster.restart_to_measure()?;
    if benchmark.prewarm {
        execute(cluster, "prewarming", &[PREWARM])?;
    }
    Ok(())
}

fn initialize(cluster: &Cluster<'_>, benchmark: &Benchmark) -> Result<(), String> {
    let mut pgbench = cluster.client("pgbench");
    pgbench.args(["--initialize", "--quiet", &format!("--scale={}", benchmark.scale)]);
    pgbench.args((!benchmark.logged).then_some("--unlogged-tables"));
    cluster.run("loading", pgbench, || Ok(()))?;
    if !benchmark.random_filler {
        return Ok(());
    }
    let rewrite =
        format!("ALTER TABLE pgbench_accounts ALTER filler TYPE char(84) USING {RANDOM_FILLER}");
    execute(cluster, "filling", &[&rewrite, "VACUUM (FREEZE, ANALYZE) pgbench_accounts"])
}

fn set_up(cluster: &Cluster<'_>, scripts: &Scripts) -> Result<(), String> {
    let mut psql = cluster.psql();
    psql.args(scripts.variables.iter().map(|variable| format!("--set={variable}")));
    psql.args(["--output=/dev/null", "--file"]).arg(cluster.home.alias().join(SETUP));
    psql.args(["--command", REFUSE_OPEN_TRANSACTION]);
    cluster.run("the set-up", psql, || Ok(()))?;
    execute(cluster, "vacuuming", &["VACUUM (FREEZE, ANALYZE)"])
}

fn execute(cluster: &Cluster<'_>, step: &str, statements: &[&str]) -> Result<(), String> {
    let mut psql = cluster.psql();
    psql.args(statements.iter().flat_map(|statement| ["--command", statement]));
    cluster.run(step, psql, || Ok(())).map(drop)
}
