//! Bringing a new cluster to the state that the engine starts from: tables that were just loaded and
//! checkpointed, an empty buffer pool, and no spare WAL segment.

use std::io::Write;

use super::benchmark::Benchmark;
use super::cluster::Cluster;

pub(super) const SCRIPT: &str = "script.sql";
const RANDOM_FILLER: &str = "left(md5(aid || 'a') || md5(aid || 'b') || md5(aid || 'c'), 84)";

pub(super) fn load(cluster: &mut Cluster<'_>, benchmark: &Benchmark) -> Result<(), String> {
    let written = cluster.home.create(SCRIPT)?.write_all(benchmark.script().as_bytes());
    written.map_err(|error| format!("cannot write pgbench's script: {error}"))?;
    let mut pgbench = cluster.client("pgbench");
    pgbench.args(["--initialize", "--quiet", &format!("--scale={}", benchmark.scale)]);
    pgbench.args((!benchmark.logged).then_some("--unlogged-tables"));
    cluster.run("loading", pgbench, || Ok(()))?;

    let mut statements = rewrite_accounts(benchmark);
    statements.extend(benchmark.prewarm.then(|| "CREATE EXTENSION pg_prewarm".to_owned()));
    statements.push("SELECT pg_switch_wal()".to_owned());
    execute(cluster, "preparing", &statements)?;
    cluster.restart_to_measure()?;
    if benchmark.prewarm {
        let prewarm = "SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'pgbench%' ORDER BY relpages DESC";
        execute(cluster, "prewarming", &[prewarm.to_owned()])?;
    }
    Ok(())
}

fn rewrite_accounts(benchmark: &Benchmark) -> Vec<String> {
    let filler = if benchmark.random_filler { RANDOM_FILLER } else { "''" };
    let accounts = benchmark.scale * 100_000;
    if benchmark.is_unhinted {
        // The index is filled along with the table, since building it afterwards would set the hints.
        return vec![
            "TRUNCATE pgbench_accounts".to_owned(),
            "ALTER TABLE pgbench_accounts SET (autovacuum_enabled = off)".to_owned(),
            format!(
                "INSERT INTO pgbench_accounts SELECT aid, (aid - 1) / 100000 + 1, 0, {filler} \
                 FROM generate_series(1, {accounts}) aid"
            ),
        ];
    }
    let rewrite = [
        format!("ALTER TABLE pgbench_accounts ALTER filler TYPE char(84) USING {filler}"),
        "VACUUM (FREEZE, ANALYZE) pgbench_accounts".to_owned(),
    ];
    if benchmark.random_filler { rewrite.into() } else { Vec::new() }
}

fn execute(cluster: &Cluster<'_>, step: &str, statements: &[String]) -> Result<(), String> {
    let mut psql = cluster.psql();
    psql.args(statements.iter().flat_map(|statement| ["--command", statement]));
    cluster.run(step, psql, || Ok(())).map(drop)
}
