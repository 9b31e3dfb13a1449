"""memcached_load.py PORT CONNECTIONS: stores values, reads them back, and counts on one key."""
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

port, connections = map(int, sys.argv[1:])


def connect():
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        return connection.makefile("rwb")


def ask(stream, request):
    stream.write(request + b"\r\n")
    stream.flush()
    return stream.readline().strip()


def store(stream, key, value):
    return ask(stream, b"set %s 0 0 %d\r\n%s" % (key, len(value), value))


def load(stream, key):
    ask(stream, b"get " + key)
    value = stream.readline().strip()
    stream.readline()  # END
    return value


def exercise(number):
    matches = 0
    with connect() as stream:
        for turn in range(200):
            key = b"%d-%d" % (number, turn)
            store(stream, key, key * (turn + 1))
            matches += load(stream, key) == key * (turn + 1)
            ask(stream, b"incr counter 1")
    return matches


with connect() as control, ThreadPoolExecutor(connections) as pool:
    store(control, b"counter", b"0")
    print("read back", sum(pool.map(exercise, range(connections))))
    print("counter", int(load(control, b"counter")))
