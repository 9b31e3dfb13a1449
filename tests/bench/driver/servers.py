"""Servers under load. Only the server runs as the contender; the client is always native."""

import re

import tools
from model import NO_LOSS, Faster, Figure, Row
from trial import expect, find, find_number

NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9}
MUCH_LOWER_P99 = (Faster(2), Faster(10))


def expect_no_line(pattern, output):
    match = re.search(rf"^\s*({pattern}).*", output, re.MULTILINE)
    expect(not match, match and match[0])


# Each reader takes a client's report, and returns the number of requests and its figures.
def read_wrk(output):
    expect_no_line("Socket errors|Non-2xx", output)
    p99, unit = find(r"^ +99% +([\d.]+)(us|ms|s)", output)
    return find_number(r"(\d+) requests in", output), {
        "rate": find_number(r"^Requests/sec: +([\d.]+)", output),
        "p99": float(p99) * NANOSECONDS[unit]}


def read_sysbench(output):
    expect_no_line("(ignored errors|reconnects): +[1-9]", output)
    requests, rate = map(float, find(r"queries: +(\d+) +\(([\d.]+) per sec", output))
    p99 = find_number(r"99th percentile: +([\d.]+)", output)
    return requests, {"rate": rate, "p99": p99 * NANOSECONDS["ms"]}


def read_memcaslap(output):
    expect_no_line("verify_failed: [1-9]", output)
    requests, rate = map(float, find(r"Ops: (\d+) TPS: (\d+)", output))
    return requests, {"rate": rate}


SERVERS = {
    "varnish": ("Varnish", read_wrk, ("varnish", "apache2-bin", "wrk")),
    "mariadb": ("MariaDB point selects", read_sysbench,
                ("mariadb-server", "mariadb-client-core", "sysbench")),
    "apache": ("Apache worker", read_wrk, ("apache2-bin", "wrk")),
    "memcached": ("memcached", read_memcaslap, ("memcached", "libmemcached-tools")),
}


def row(name, connections, rate_goals, p99_goals=()):
    title, read_report, packages = SERVERS[name]

    def measure(trial):
        seconds = max(1, round(trial.window_ms / 1000))
        output = trial.run_plain(tools.SOURCES / "load-server", name, connections, seconds,
                                 *trial.prefix())
        requests, figures = read_report(output)
        expect(requests > 0, "no request was answered")
        cpu = find_number(r"^server CPU: (\d+) ms", output) * NANOSECONDS["ms"]
        return figures | {"cpu": cpu / requests}

    label = f"{title}, {connections:,} connection{'s' * (connections > 1)}"
    figures = [Figure(label, *rate_goals, key="rate", unit="req/s"),
               Figure(label + ": CPU per request", key="cpu")]
    if read_report is not read_memcaslap:
        figures.append(Figure(label + ": p99", *p99_goals, key="p99"))
    return Row(f"{name}-{connections}", tuple(figures), measure, packages=packages, timeout=60,
               window_scale=10)


ROWS = [
    row("varnish", 1000, (Faster(1.8), Faster(2.5)), MUCH_LOWER_P99),
    row("mariadb", 1000, (Faster(1.3), Faster(2)), MUCH_LOWER_P99),
    row("apache", 1000, (Faster(1.3), Faster(2)), MUCH_LOWER_P99),
    *(row(name, connections, NO_LOSS) for connections in (16, 1) for name in SERVERS),
]
