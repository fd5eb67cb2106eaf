#!/usr/bin/env python3
"""Counts the instructions of each kind of statement on real PostgreSQL, under cachegrind.

Usage: count.py BIN... > crates/pgbench/executor.toml

Each BIN is the directory of one version's programs, built with its symbols. Run it on Linux, as an
ordinary user, with valgrind installed. A version takes about a minute. A script's cost is the
difference between a long and a short session, and a statement's is that between two scripts.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PROTOCOLS = ["simple", "extended", "prepared"]
SHORT, LONG = 20, 220
# The two sizes of the tables with indexes or partitions. Both fit the fast-path lock slots.
FEW, MANY = 2, 6
CONNECTIONS = 50

# flushlab's engine does this work itself, and charges for it.
OF_THE_ENGINE = re.compile(
    r"_bt_(compare|binsrch)|btint4cmp|GetSnapshotData|HeapTupleSatisfies|XidInMVCCSnapshot"
    r"|heap_(page_)?prune|compactify_tuples|PageRepairFragmentation|pg_comp_crc32c"
)

SELECT = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid"
UPDATE = "UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid"
SECOND_UPDATE = "UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid"
INSERT = (
    "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) "
    "VALUES (:tid, 1, :aid, :delta, CURRENT_TIMESTAMP)"
)
LOCK = "SELECT tbalance FROM pgbench_tellers WHERE tid = :tid FOR UPDATE"
VARIABLES = (
    "\\set aid random(1, 100000)\n\\set tid random(1, 10)\n\\set delta random(-5000, 5000)\n"
)


class Cluster:
    """A cluster in a directory of its own, which listens only on a socket there."""

    def __init__(self, programs: Path, home: Path) -> None:
        self.programs, self.home = programs, home
        self.version = self.run("postgres", "--version").split()[2]
        self.major = int(re.split(r"\D", self.version)[0])
        self.run("initdb", "--no-sync" if self.major > 9 else "--nosync", "--locale=C", "data")

    def run(self, program: str, *arguments: str, wrapper: list[str] | None = None) -> str:
        environment = {name: value for name, value in os.environ.items() if name[:2] != "PG"}
        environment |= {"PGHOST": str(self.home), "PGDATABASE": "postgres"}
        command = [*(wrapper or []), str(self.programs / program), *arguments]
        done = subprocess.run(
            command, cwd=self.home, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)}: {done.stderr}")
        return done.stdout

    @contextmanager
    def server(self, wrapper: list[str]) -> Iterator[int]:
        """Runs the server, and gives the postmaster's process id."""
        settings = ["fsync=off", "autovacuum=off", "full_page_writes=off", "enable_seqscan=off"]
        settings += ["max_parallel_workers_per_gather=0", *(["jit=off"] * (self.major > 10))]
        command = [*wrapper, str(self.programs / "postgres"), "-D", "data", "-h", "", "-k"]
        command += [str(self.home), *(f"--{setting}" for setting in settings)]
        with subprocess.Popen(command, cwd=self.home, stderr=subprocess.DEVNULL) as postmaster:
            try:
                ready = [str(self.programs / "pg_isready"), "-qh", str(self.home), "-dpostgres"]
                while subprocess.run(ready, check=False).returncode != 0:
                    if postmaster.poll() is not None:
                        sys.exit(f"PostgreSQL {self.version} did not start")
                    time.sleep(0.2)
                yield postmaster.pid
            finally:
                postmaster.terminate()

    def load(self) -> None:
        # With room on their pages, all updates are HOT, as after a long run.
        self.run("pgbench", "--initialize", "--fillfactor=50")
        statements = ["CREATE TABLE plain (a int, b int)"]
        for count in (FEW, MANY):
            columns = ", ".join(f"c{number} int" for number in range(count))
            statements += [f"CREATE TABLE indexed{count} (a int, {columns})"]
            statements += [f"CREATE INDEX ON indexed{count} (c{number})" for number in range(count)]
            statements += self.partitioned(f"scanned{count}", count)
            statements += self.partitioned(f"probed{count}", count)
            statements += [f"CREATE INDEX ON probed{count}_{part} (a)" for part in range(count)]
        self.run("psql", "-Xc", ";".join(statements))

    def partitioned(self, name: str, count: int) -> list[str]:
        parent = f"CREATE TABLE {name} (a int, b int)"
        children = [f"CREATE TABLE {name}_{part}" for part in range(count)]
        if self.major < 11:
            return [parent, *(f"{child} () INHERITS ({name})" for child in children)]
        bounds = f"PARTITION OF {name} FOR VALUES WITH (MODULUS {count}, REMAINDER"
        parts = [f"{child} {bounds} {part})" for part, child in enumerate(children)]
        return [f"{parent} PARTITION BY HASH (b)", *parts]

    def pgbench(self, statements: list[str], *flags: str, wrapper: list[str] | None = None) -> None:
        script = VARIABLES + "".join(f"{statement};\n" for statement in statements)
        (self.home / "script.sql").write_text(script)
        self.run("pgbench", "--no-vacuum", *flags, "--file=script.sql", wrapper=wrapper)

    def backend(self, statements: list[str], protocol: str, transactions: int) -> int:
        """The instructions of one session's backend, with those of the postmaster before it."""
        earlier = set(self.home.glob("server.*"))
        self.pgbench(statements, f"--protocol={protocol}", f"--transactions={transactions}")
        # pgbench connects twice, and each backend writes its counts when it ends.
        while len(files := {f for f in set(self.home.glob("server.*")) - earlier if ended(f)}) < 2:
            time.sleep(0.02)
        return max(map(instructions, files))

    def transaction(self, statements: list[str], protocol: str) -> float:
        short, long = (self.backend(statements, protocol, count) for count in (SHORT, LONG))
        return (long - short) / (LONG - SHORT)

    def client(self, statements: list[str], *flags: str) -> float:
        """pgbench's own instructions in one transaction."""
        counts = []
        for count in (SHORT, LONG):
            flag = f"--transactions={count}"
            self.pgbench(statements, flag, *flags, wrapper=cachegrind("client"))
            counts.append(instructions(self.home / "client"))
        return (counts[1] - counts[0]) / (LONG - SHORT)


def cachegrind(output: str) -> list[str]:
    return ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={output}"]


def ended(counts: Path) -> bool:
    return not Path("/proc", counts.suffix[1:]).exists()


def instructions(counts: Path) -> int:
    total, is_counted = 0, True
    for line in counts.read_text(errors="replace").splitlines():
        if line.startswith("fn="):
            is_counted = not OF_THE_ENGINE.match(line, 3)
        elif is_counted and line[:1].isdigit():
            total += int(line.split()[1])
    return total


def statement_costs(cluster: Cluster, protocol: str) -> dict[str, float]:
    def alone(statement: str) -> float:
        return cluster.transaction([statement], protocol)

    def block(*statements: str) -> float:
        return cluster.transaction(["BEGIN", *statements, "END"], protocol)

    def each(table: str) -> float:
        few, many = (alone(f"SELECT * FROM {table}{count} WHERE a = :aid") for count in (FEW, MANY))
        return (many - few) / (MANY - FEW)

    empty, writing, inserting = block(), block(UPDATE), block(UPDATE, INSERT)
    update = block(UPDATE, SECOND_UPDATE) - writing
    return {
        "begin": empty / 2,
        "commit": writing - update - empty / 2,
        "select": alone(SELECT),
        "select_for_update": block(UPDATE, LOCK) - writing,
        "update": update,
        "insert": inserting - writing,
        "savepoint": block(UPDATE, "SAVEPOINT one", INSERT) - inserting,
        "empty_scan": alone("SELECT * FROM plain WHERE a = :aid"),
        "index": each("indexed"),
        "partition": each("scanned"),
        "indexed_partition": each("probed"),
    }


def faults_of_children(pid: int) -> int:
    time.sleep(0.2)
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[8])


def measure(cluster: Cluster) -> dict[str, dict[str, float]]:
    """The costs of each protocol, and those of a connection."""
    costs: dict[str, dict[str, float]] = {}
    with cluster.server([]) as postmaster:
        cluster.load()
        clients = {p: cluster.client([SELECT], f"--protocol={p}") for p in PROTOCOLS}
        connecting = cluster.client([SELECT], "--connect") - clients["simple"]
        before = faults_of_children(postmaster)
        cluster.pgbench([SELECT], "--connect", f"--transactions={CONNECTIONS}")
        faults = (faults_of_children(postmaster) - before) / (CONNECTIONS + 1)
    with cluster.server(cachegrind(f"{cluster.home}/server.%p")) as postmaster:
        # The first sessions fill the buffers, and write the file that later ones start from.
        cluster.run("psql", "-Xc", "SELECT count(*), sum(abalance) FROM pgbench_accounts")
        cluster.pgbench([SELECT], "--transactions=3000")
        time.sleep(2)
        for protocol in PROTOCOLS:
            costs[protocol] = statement_costs(cluster, protocol) | {"client": clients[protocol]}
        session = cluster.backend(["BEGIN", "END"], "simple", 1)
    backend = session - instructions(cluster.home / f"server.{postmaster}")
    return costs | {"connection": {"backend": backend, "client": connecting, "faults": faults}}


def main() -> None:
    print(
        "# The instructions that real PostgreSQL executes in user space, by version and protocol."
    )
    print(
        "# `benchmarks/executor/count.py` wrote this file, and `flushlab keys cost` describes it."
    )
    for programs in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as home:
            cluster = Cluster(Path(programs), Path(home))
            costs = measure(cluster)
        print(f'\n["{cluster.major if cluster.major > 9 else "9.6"}"]')
        print(f'measured = "on PostgreSQL {cluster.version}"')
        for group, counts in costs.items():
            rounded = (f"{name} = {float(f'{max(n, 0):.3g}'):.0f}" for name, n in counts.items())
            print(f"{group} = {{ {', '.join(rounded)} }}", flush=True)


if __name__ == "__main__":
    main()
