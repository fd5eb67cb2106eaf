#!/usr/bin/env python3
"""Counts what users' statements execute beyond the kinds that count.py measures.

Usage: operations.py BIN

It prints the section `cost.operation` of crates/pgbench/costs.toml, and `index_entry`, from which
the engine's `entry_cycles` follows. It runs as count.py does. A row's cost is the difference between
statements of few and of many rows.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from count import INSERT, SECOND_UPDATE, SELECT, UPDATE, Cluster, cachegrind

FEW, MANY = 2, 12
RANGE = "WHERE aid BETWEEN :aid AND :aid + {}"


def operation_costs(cluster: Cluster) -> dict[str, float]:
    def alone(statement: str, protocol: str = "prepared") -> float:
        return cluster.transaction([statement], protocol)

    def after_update(*statements: str) -> float:
        return cluster.transaction(["BEGIN", UPDATE, *statements, "END"], "prepared")

    def each(statement: Callable[[int], str], protocol: str = "prepared") -> float:
        few, many = (alone(statement(rows), protocol) for rows in (FEW, MANY))
        return (many - few) / (MANY - FEW)

    def ranged(start: str) -> Callable[[int], str]:
        return lambda rows: f"{start} {RANGE.format(rows - 1)}"

    def listed(rows: int) -> str:
        return "INSERT INTO plain VALUES " + ", ".join(["(:aid, :tid)"] * rows)

    def indexed(count: int) -> float:
        return alone(f"INSERT INTO indexed{count} VALUES ({', '.join([':aid'] * (count + 1))})")

    writing = after_update()
    update, insert = after_update(SECOND_UPDATE) - writing, after_update(INSERT) - writing
    costs = {
        "implicit_commit": alone(INSERT) - insert,
        "evaluate_share": alone("SELECT 1") / alone(SELECT),
        "returned_row": each(ranged("SELECT abalance FROM pgbench_accounts")),
        "aggregated_row": each(ranged("SELECT sum(abalance) FROM pgbench_accounts")),
        "changed_row": each(ranged("UPDATE pgbench_accounts SET abalance = abalance + 1")),
        "inserted_row": each(listed),
        "listed_row": each(listed, "simple") - each(listed),
        "index_entry": (indexed(6) - indexed(2)) / 4,
    }
    # Last, since it leaves fewer rows. Each DELETE has a row of its own, as the UPDATE does.
    delete = "DELETE FROM pgbench_accounts WHERE aid = 100001 - :aid"
    return costs | {"delete_share": (after_update(delete) - writing) / update}


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(sys.argv[1]).resolve(), Path(home))
        with cluster.server([]):
            cluster.load()
        with cluster.server(cachegrind(f"{home}/server.%p")):
            cluster.run("psql", "-Xc", "SELECT count(*), sum(abalance) FROM pgbench_accounts")
            cluster.pgbench([SELECT], "--transactions=3000")
            # Their backends must have written their counts before the next are told from them.
            time.sleep(3)
            costs = operation_costs(cluster)
    print("[cost.operation]")
    for name, cost in costs.items():
        value = round(cost, 2) if name.endswith("share") else int(float(f"{cost:.2g}"))
        print(f'{name} = {{ value = {value}, measured = "on PostgreSQL {cluster.version}" }}')


if __name__ == "__main__":
    main()
