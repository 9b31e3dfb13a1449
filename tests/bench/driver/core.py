"""Plain pthread workloads against kernel threads and against Go."""

from model import AGAINST_NATIVE, BEST_NATIVE, GO, NO_LOSS, Faster, Figure, Group, Row
from trial import workload

AS_GO, TWICE_GO = Faster(1, (GO,)), Faster(2, (GO,))


def row(name, label, floor, target, key="time", **options):
    return Row(name, (Figure(label, floor, target, key),), workload(name), AGAINST_NATIVE + (GO,),
               **options)


GROUP = Group("core", "Threads against kernel threads and Go", 5, [
    row("condvar", "Condvar ping-pong, per hand-over", AS_GO, TWICE_GO),
    row("semaphore", "Semaphore ring, 500 threads", AS_GO, TWICE_GO),
    row("queue", "Bounded queue, 64 + 64 threads, per item", AS_GO, TWICE_GO),
    row("mutex", "One mutex, 64 threads, short sections", AS_GO, Faster(1)),
    row("barrier", "Barrier, 256 threads, per arrival", AS_GO, TWICE_GO),
    row("create", "Create and join, batches of 100", Faster(0.5, (GO,)), AS_GO),
    row("sleep", "CPU per 5 ms sleep, 2,000 sleepers", AS_GO, TWICE_GO, "cpu"),
    row("pipe", "Pipe ping-pong, per hand-over", Faster(1.5), TWICE_GO),
    row("echo", "TCP echo, 1,000 connections, per round trip", Faster(1.4),
        Faster(2, (BEST_NATIVE, GO))),
    row("pipeline", "Two stages passing 16 µs jobs", Faster(1.6), Faster(2)),
    # A 99th percentile needs some hundreds of sleeps.
    row("lateness", "p99 lateness of a 1 ms sleep beside 8 spinners", Faster(4), Faster(10), "p99",
        window_scale=3),
    row("compute", "16 threads of pure computation", *NO_LOSS),
])
