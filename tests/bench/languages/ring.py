"""ring.py THREADS: a token that counts its hand-overs goes round a ring of blocking queues."""

import os
import queue
import sys
import threading
import time


def relay(inbox, outbox):
    for token in iter(inbox.get, None):
        outbox.put(token + 1)
    outbox.put(None)


def time_laps(queues, nanoseconds):
    start, elapsed, hand_overs = time.monotonic_ns(), 0, 0
    while elapsed < nanoseconds:
        queues[1].put(hand_overs + 1)
        hand_overs += len(queues)
        if queues[0].get() != hand_overs:
            sys.exit("wrong result: the token miscounted")
        elapsed = time.monotonic_ns() - start
    return elapsed / hand_overs


def main():
    threads = int(sys.argv[1])
    window = int(os.environ.get("WORKLOAD_MS", 200)) * 1_000_000
    queues = [queue.SimpleQueue() for _ in range(threads)]
    for i in range(1, threads):
        threading.Thread(target=relay, args=(queues[i], queues[(i + 1) % threads])).start()
    try:
        time_laps(queues, window / 4)
        print(f"time: {time_laps(queues, window):.2f} ns per hand-over")
    finally:
        queues[1].put(None)


main()
