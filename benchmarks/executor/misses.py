#!/usr/bin/env python3
"""Counts real PostgreSQL's cache misses against the size of the cache, under cachegrind.

Usage: misses.py BIN > crates/pgbench/misses.toml

BIN is the directory of PostgreSQL's programs. The requirements are those of count.py.
"""

import sys
import tempfile
import time
from pathlib import Path

from count import INSERT, PROTOCOLS, SECOND_UPDATE, SELECT, UPDATE, Cluster, ended

SIZES_KIB = [32, 64, 128, 256, 512, 1024]
SHORT, LONG = 100, 300
THIRD_UPDATE = "UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1"
SCRIPTS = {
    "one_statement": [SELECT],
    "several_statements": ["BEGIN", UPDATE, SELECT, SECOND_UPDATE, THIRD_UPDATE, INSERT, "END"],
}


def cachegrind(kib: int, output: str) -> list[str]:
    caches = ["--I1=16384,8,64", "--D1=16384,8,64", f"--LL={kib * 1024},8,64"]
    return ["valgrind", "--tool=cachegrind", "--cache-sim=yes", *caches, output]


def totals(counts: Path) -> tuple[int, int, int]:
    """A process's instructions, and its last-level misses for code and for data."""
    summary = counts.read_text(errors="replace").rsplit("summary:", 1)[1].split()
    instructions, _, code, _, _, reads, _, _, writes = map(int, summary)
    return instructions, code, reads + writes


def session(cluster: Cluster, statements: list[str], *flags: str) -> tuple[int, int, int]:
    earlier = set(cluster.home.glob("server.*"))
    cluster.pgbench(statements, *flags)
    # pgbench connects twice, and each backend writes its counts when it ends.
    while len(files := {f for f in set(cluster.home.glob("server.*")) - earlier if ended(f)}) < 2:
        time.sleep(0.02)
    return max(map(totals, files))


def rates(cluster: Cluster, statements: list[str], protocol: str) -> tuple[float, float]:
    """The misses for code and for data in a thousand instructions."""
    short, long = (
        session(cluster, statements, f"--protocol={protocol}", f"--transactions={count}")
        for count in (SHORT, LONG)
    )
    instructions, code, data = (more - fewer for fewer, more in zip(short, long, strict=True))
    return 1000 * code / instructions, 1000 * data / instructions


def main() -> None:
    curves: dict[tuple[str, str], list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(sys.argv[1]), Path(home))
        with cluster.server([]):
            cluster.load()
        for kib in SIZES_KIB:
            with cluster.server(cachegrind(kib, f"--cachegrind-out-file={home}/server.%p")):
                prewarm = "CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT pg_prewarm(oid)"
                cluster.run("psql", "-Xc", f"{prewarm} FROM pg_class WHERE relname ~ 'accounts'")
                time.sleep(5)
                for script, statements in SCRIPTS.items():
                    for protocol in PROTOCOLS:
                        point = rates(cluster, statements, protocol)
                        curves.setdefault((script, protocol), []).append(point)
    print("# Real PostgreSQL's misses in a thousand instructions, in one cache for code and data")
    print("# of each of these sizes. `benchmarks/executor/misses.py` wrote this file.")
    print(f'measured = "on PostgreSQL {cluster.version}"\nsizes_kib = {SIZES_KIB}')
    for (script, protocol), points in curves.items():
        code, data = ([round(max(point[side], 0), 2) for point in points] for side in (0, 1))
        print(f"\n[{script}.{protocol}]\ncode = {code}\ndata = {data}")


if __name__ == "__main__":
    main()
