"""Every other way of waiting, at three numbers of threads, against kernel threads."""

import tools
from model import Faster, Figure, Group, Row, Surcharge
from trial import workload

THREAD_COUNTS = (2, 16, 2000)
PROCESS_COUNTS = (2, 16, 200)
FLOOR = Faster(0.95)
# Two cores make calls side by side, so half of each call's cost shows in the figure.
FLOOR_WITH_DISPATCH = Surcharge(50 / 2, "0.95x native + 50 ns a call", 0.95)


def rust_channels(_name, threads):
    return lambda trial: trial.run_for_figures(tools.rust_channels(), threads)


def rows(name, label, floor=FLOOR, key="time", measure=workload, counts=THREAD_COUNTS, **options):
    return [Row(f"{name}-{threads}", (Figure(f"{label}, {threads:,} threads", floor, key=key),),
                measure(name, threads), window_scale=0.75, **options)
            for threads in counts]


GROUP = Group("wide", "Other ways of waiting", 3, [
    *rows("rwlock", "Read-write lock"),
    *rows("spinlock", "Spin lock"),
    *rows("timed-mutex", "Timed mutex"),
    *rows("timed-condvar", "Timed condvar ring"),
    *rows("timed-semaphore", "Timed semaphore ring"),
    *rows("timeout", "CPU per expired wait", key="cpu"),
    *rows("broadcast", "Condvar broadcast"),
    *rows("buffered-pipeline", "16 µs jobs through one slot", counts=(2,)),
    *rows("cxx-atomic-wait", "C++ atomic::wait ring"),
    *rows("cxx-semaphore", "C++ semaphore ring"),
    *rows("cxx-latch", "C++ latch"),
    *rows("cxx-barrier", "C++ barrier"),
    *rows("rust-channel", "Rust bounded channel", measure=rust_channels, packages=("rustc",)),
    *rows("openmp-barrier", "OpenMP barrier"),
    *rows("printf", "Contended fprintf"),
    *rows("malloc", "Contended malloc"),
    *rows("poll", "poll ring"),
    *rows("select", "select ring"),
    *rows("epoll", "epoll_wait ring"),
    *rows("eventfd", "eventfd ring"),
    *rows("fifo", "Named pipe ring"),
    *rows("recvmmsg", "recvmmsg ring"),
    *rows("splice", "splice ring"),
    *rows("sigsuspend", "sigsuspend ring"),
    *rows("raise", "Signal to oneself"),
    *rows("rpc", "Call to another process", counts=PROCESS_COUNTS),
    *rows("fork", "fork and wait", counts=PROCESS_COUNTS),
    *rows("churn", "TCP connection churn"),
    *rows("transfer", "Large transfers, per 16 KiB"),
    *rows("file-read", "Cached file read", FLOOR_WITH_DISPATCH),
    *rows("disk-read", "Uncached file read"),
    *rows("disk-fault", "Fault on an uncached page"),
    *rows("fsync", "Write and fsync"),
    *rows("flock", "Contended flock"),
    *rows("getppid", "getppid", FLOOR_WITH_DISPATCH),
    *rows("fstat", "fstat", FLOOR_WITH_DISPATCH),
    *rows("yield", "sched_yield"),
])
