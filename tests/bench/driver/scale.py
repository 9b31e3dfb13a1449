"""What a thread costs as their number grows, and what the library costs when it is not used."""

from pathlib import Path

from model import (AGAINST_NATIVE, ALL_CORES, OURS, AtMost, Failure, Faster, Figure, Group, Growth,
                   Row, Surcharge)
from trial import find_number, workload

# More would use up the process ids and mappings of a machine with default limits.
MOST_KERNEL_THREADS = 10_000
KIB_PER_THREAD = 10
SMALLEST_CROWD = "crowd-1000"
NEARLY_FLAT = (Growth(3, SMALLEST_CROWD), Growth(1.5, SMALLEST_CROWD))


def crowd(threads):
    def measure(trial):
        available = find_number(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
        if available < 1.5 * KIB_PER_THREAD * threads:
            raise Failure("too little memory", f"{available / 2**20:.1f} GiB is available")
        return workload("crowd", threads)(trial)

    name, label = f"crowd-{threads}", f"{threads:,} threads: "
    flat = () if name == SMALLEST_CROWD else NEARLY_FLAT
    small = AtMost(KIB_PER_THREAD, f"≤ {KIB_PER_THREAD} KiB")
    figures = (
        Figure(label + "create", *flat, key="create"),
        Figure(label + "switch", *flat, key="switch"),
        Figure(label + "CPU per timer", *flat, key="timer"),
        Figure(label + "resident size of each", small, key="resident", unit="KiB"),
    )
    contenders = AGAINST_NATIVE if threads <= MOST_KERNEL_THREADS else (OURS,)
    return Row(name, figures, measure, contenders, timeout=15 + threads / 10_000)


def without_threads(name, label, goal, *arguments):
    return Row(name, (Figure("No threads: " + label, goal),), workload(*arguments),
               makes_threads=False)


GROUP = Group("scale", "Scale and cost", 3, [
    *map(crowd, (1_000, 10_000, 100_000, 1_000_000)),
    Row("burst", (Figure("Memory kept 2 s after 10,000 threads have gone", AtMost(25, "≤ 25%"),
                         AtMost(10, "≤ 10%"), key="kept", unit="%"),),
        workload("burst"), (OURS, ALL_CORES), most_runs=1),
    without_threads("spawn", "start and end a process", Surcharge(500_000, "native + 0.5 ms"),
                    "spawn"),
    without_threads("threadless-mutex", "lock and unlock", Faster(0.95), "mutex", 0, 1),
    without_threads("threadless-read", "cached read", Faster(0.95), "file-read", 0),
    Row("first-thread", (Figure("The first thread, with the runtime's start",
                                AtMost(2_000_000, "≤ 2 ms")),), workload("first-thread")),
    Row("idle", (Figure("Wake-ups of an idle process", AtMost(0, "none"), key="wake-ups",
                        unit="per s"),), workload("idle"), (OURS, ALL_CORES), most_runs=1),
    Row("uncontended", (Figure("Uncontended mutex", Faster(1)),), workload("mutex", 1, 1)),
])
