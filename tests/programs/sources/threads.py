"""Threads that compute, queue, talk over sockets and start processes; prints what they found."""
import hashlib
import queue
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

WORKERS = 16
local = threading.local()


def compute(number):
    local.number = number
    total = sum(i * number % 7 for i in range(200_000))
    # hashlib drops the interpreter lock for large inputs.
    digest = hashlib.sha256(bytes([number]) * 2_000_000).hexdigest()[:8]
    return total, digest, local.number


def converse(number):
    near, far = socket.socketpair()
    with near, far, far.makefile("rb") as reader:
        sender = threading.Thread(target=near.sendall, args=(bytes([number]) * 1_000_000,))
        sender.start()
        received = reader.read(1_000_000)
        sender.join()
    return received.count(number)


def spawn(number):
    return subprocess.run(["cat"], input=str(number), capture_output=True, text=True).stdout


def pipeline():
    queues = [queue.Queue(4) for _ in range(WORKERS)] + [queue.Queue()]

    def stage(source, sink):
        for item in iter(source.get, None):
            sink.put(item + 1)
        sink.put(None)

    for pair in zip(queues, queues[1:]):
        threading.Thread(target=stage, args=pair).start()
    for item in [*range(1000), None]:
        queues[0].put(item)
    return sum(iter(queues[-1].get, None))


with ThreadPoolExecutor(WORKERS) as pool:
    for task in compute, converse, spawn:
        print(task.__name__, list(pool.map(task, range(WORKERS))))
print("pipeline", pipeline())
