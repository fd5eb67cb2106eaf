#!/usr/bin/env python3
"""Runs the same jobs with flushlab's `io` workload and with fio, in turn, and prints their ratios.

Usage: compare.py FLUSHLAB DIRECTORY [ROUNDS [JOB...]]

Both work in a fresh folder under DIRECTORY, which should be on a real device. It needs fio 3.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SIZE_MIB = 64
WARMUP_MS = 100
DURATION_MS = 500
ROUNDS = 7


@dataclass(frozen=True)
class Job:
    api: str
    operation: str = "read"
    pattern: str = "random"
    block_kib: int = 4
    depth: int = 1
    batch: int = 1
    threads: int = 1
    direct: bool = True
    durability: str = "none"
    registered_buffers: bool = False
    sqpoll: bool = False


JOBS = {
    "pread": Job("psync"),
    "pread-2-threads": Job("psync", threads=2),
    "pread-128k-sequential": Job("psync", pattern="sequential", block_kib=128),
    "ring-read": Job("io-uring"),
    "ring-read-depth-32": Job("io-uring", depth=32),
    "ring-read-batch-16": Job("io-uring", depth=64, batch=16, registered_buffers=True),
    "ring-read-sqpoll": Job("io-uring", depth=8, sqpoll=True),
    "pwrite": Job("psync", "write"),
    "pwrite-dsync": Job("psync", "write", "sequential", 8, durability="write-through"),
    "buffered-fdatasync": Job("psync", "write", "sequential", 8, direct=False, durability="sync"),
    "ring-write-depth-32": Job("io-uring", "write", depth=32),
}


def flushlab_rate(flushlab: str, job: Job, folder: Path) -> float:
    io: dict[str, object] = {
        "api": job.api,
        "operation": job.operation,
        "pattern": job.pattern,
        "block_size": f"{job.block_kib}KiB",
        "size": f"{SIZE_MIB}MiB",
        "direct": job.direct,
    }
    if not job.direct:
        # fio drops the file from the page cache first.
        io["cached"] = False
    if job.operation == "write":
        io["durability"] = job.durability
    if job.depth > 1:
        io |= {"depth": job.depth, "batch": job.batch, "sqpoll": job.sqpoll}
        io["registered_buffers"] = job.registered_buffers
    keys = {f"workload.io.{key}": value for key, value in io.items()} | {
        "workload.script": "io",
        "workload.clients": job.threads,
        "run.warmup": f"{WARMUP_MS}ms",
        "run.duration": f"{DURATION_MS}ms",
        "run.repeats": 1,
    }
    with tempfile.TemporaryDirectory(dir=folder) as own:
        experiment, out = Path(own, "job.toml"), Path(own, "out")
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        experiment.write_text("[base]\n" + "".join(lines))
        command = [flushlab, "run", experiment, "--on=native", "--scratch", own, "--out", out]
        subprocess.run([str(word) for word in command], check=True, capture_output=True)
        point = json.loads((out / "results.json").read_text())["points"][0]
    if point["status"] != "ok":
        sys.exit(f"flushlab could not run {job}: {point['reason']}")
    return float(point["metrics"]["tps"]["mean"])


def fio_rate(job: Job, folder: Path) -> float:
    # flushlab pins its threads to the first processors that it may use.
    processors = sorted(os.sched_getaffinity(0))[: job.threads]
    options: dict[str, object] = {
        "ioengine": job.api.replace("-", "_"),
        "rw": ("rand" if job.pattern == "random" else "") + job.operation,
        "bs": f"{job.block_kib}k",
        "direct": int(job.direct),
        "iodepth": job.depth,
        "iodepth_batch_submit": job.batch,
        "iodepth_batch_complete_min": job.batch,
        "iodepth_batch_complete_max": job.batch,
        "numjobs": job.threads,
        "cpus_allowed": ",".join(map(str, processors)),
        "cpus_allowed_policy": "split",
        "sync": "dsync" if job.durability == "write-through" else "none",
        "fdatasync": int(job.durability == "sync"),
        "ramp_time": f"{WARMUP_MS}ms",
        "runtime": f"{DURATION_MS}ms",
        **dict.fromkeys(["thread", "time_based", "norandommap", "group_reporting"], 1),
    }
    if job.api == "io-uring":
        options |= {"registerfiles": 1, "fixedbufs": int(job.registered_buffers)}
        options["sqthread_poll"] = int(job.sqpoll)
    with tempfile.TemporaryDirectory(dir=folder) as own:
        common = ["fio", "--name=job", "--filename=blocks", f"--size={SIZE_MIB}m"]
        # As flushlab does, it writes a fresh file first, so that no block is a hole.
        layout = ["--rw=write", "--bs=8k", "--end_fsync=1"]
        subprocess.run(common + layout, cwd=own, check=True, capture_output=True)
        flags = [f"--{key}={value}" for key, value in options.items()] + ["--output-format=json"]
        done = subprocess.run(common + flags, cwd=own, check=True, capture_output=True, text=True)
    return float(json.loads(done.stdout)["jobs"][0][job.operation]["iops"])


def main() -> None:
    if len(sys.argv) < 3 or not set(sys.argv[4:]) <= set(JOBS):
        sys.exit(f"{__doc__}\nThe jobs are {', '.join(JOBS)}.")
    flushlab, directory = sys.argv[1:3]
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else ROUNDS
    print("| Job | Measured with fio, a second | flushlab / fio | Lowest and highest round |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=directory) as folder:
        for name in sys.argv[4:] or JOBS:
            job, path = JOBS[name], Path(folder)
            pairs = [
                (flushlab_rate(flushlab, job, path), fio_rate(job, path)) for _ in range(rounds)
            ]
            ratios = [ours / theirs for ours, theirs in pairs]
            rate = statistics.median(theirs for _, theirs in pairs)
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(
                f"| {name} | {rate:,.0f} | {statistics.median(ratios):.2f} | {spread} |", flush=True
            )


if __name__ == "__main__":
    main()
