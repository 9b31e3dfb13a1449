"""Real programs against kernel threads."""

import functools
import json
import lzma
import random
import sys
import time

import servers
import tools
from model import NO_LOSS, Faster, Figure, Group, Row
from trial import expect, find_number, workload

RING_THREADS = 200


def sysbench_threads(trial):
    output = trial.run("sysbench", "threads", "--threads=256", "--time=1", "run")
    events = find_number(r"total number of events: +(\d+)", output)
    expect(events > 0, "no event was completed")
    return {"time": find_number(r"total time: +([\d.]+)s", output) * 1e9 / events}


def java_ring(trial):
    return trial.run_for_figures("java", "-cp", tools.java_classes(), "Ring", RING_THREADS)


def python_ring(trial):
    return trial.run_for_figures(sys.executable, tools.SOURCES / "languages/ring.py", RING_THREADS)


def hackbench(*options):
    def measure(trial):
        output = trial.run("hackbench", "-T", *options)
        return {"time": find_number(r"^Time: ([\d.]+)", output) * 1e9}

    return measure


@functools.cache
def text_file(lines):
    """The same shuffled lines in every run, as a path, as bytes, and sorted."""
    generator = random.Random(lines)
    content = [b"%x line %d\n" % (generator.getrandbits(32), number) for number in range(lines)]
    path = tools.SCRATCH / f"lines-{lines}"
    path.write_bytes(b"".join(content))
    return path, b"".join(content), b"".join(sorted(content))


def time_command(trial, *command):
    start = time.monotonic_ns()
    trial.run(*command)
    return {"time": time.monotonic_ns() - start}


def take_file(path):
    content = path.read_bytes()
    path.unlink()
    return content


def xz(trial):
    path, content, _ = text_file(250_000)
    figures = time_command(trial, "xz", "-T8", "-1", "--block-size=256KiB", "-kf", path)
    try:
        restored = lzma.decompress(take_file(path.with_suffix(".xz")))
    except lzma.LZMAError:
        restored = None
    expect(restored == content, "the archive does not hold the input")
    return figures


def sort(trial):
    path, _, in_order = text_file(800_000)
    output = path.with_suffix(".sorted")
    figures = time_command(trial, "sort", "--parallel=8", "-S", "512M", "-o", output, path)
    expect(take_file(output) == in_order, "the output is not the sorted input")
    return figures


def fio(trial):
    output = trial.run(
        "fio", "--name=bench", f"--directory={tools.SCRATCH}", "--thread", "--numjobs=8",
        "--size=4m", "--ioengine=psync", "--rw=randrw", "--invalidate=0", "--pre_read=1", "--time_based",
        f"--runtime={trial.window_ms}ms", "--group_reporting", "--output-format=json")
    job = json.loads(output[output.index("{"):])["jobs"][0]
    rate = job["read"]["iops"] + job["write"]["iops"]
    expect(job["error"] == 0 and rate > 0, f"error {job['error']} at {rate} requests a second")
    return {"time": 1e9 / rate}


def row(name, label, goals, measure, *packages):
    return Row(name, (Figure(label, *goals),), measure, packages=packages, timeout=30)


GROUP = Group("programs", "Real programs", 3, [
    row("sysbench", "sysbench threads, 256 threads, per event", (Faster(20), Faster(40)),
        sysbench_threads, "sysbench"),
    row("java", "Java ring of 200 blocking queues", (Faster(8), Faster(15)), java_ring,
        "default-jdk-headless"),
    row("python", "CPython ring of 200 blocking queues", (Faster(5), Faster(10)), python_ring),
    row("hackbench-sockets", "hackbench -T, sockets", (Faster(1.2), Faster(2)),
        hackbench("-l", 40), "rt-tests"),
    row("hackbench-pipes", "hackbench -T, pipes", (Faster(1.2), Faster(2)),
        hackbench("-l", 100, "-p"), "rt-tests"),
    *servers.ROWS,
    row("xz", "xz -T8", NO_LOSS, xz, "xz-utils"),
    row("sort", "sort --parallel=8", NO_LOSS, sort),
    row("openmp", "OpenMP parallel loop, 2 threads", NO_LOSS, workload("openmp-loop")),
    row("fio", "fio, 8 threads on cached files, per request", NO_LOSS, fio, "fio"),
])
