"""Runs the benchmarks on gmpthread, on kernel threads and in Go, and prints Markdown tables."""

import argparse
import json
import os
import platform
import resource
import signal
import sys
from pathlib import Path

import chart
import tables
import tools
from groups import select
from model import ALL_CORES, GO, ONE_CORE, OURS, Failure
from summary import summarise
from trial import Trial, find

CONTENDERS = {"gmpthread": OURS, "native": ALL_CORES, "one-core": ONE_CORE, "go": GO}
LEGEND = ("Figures are medians, ± half the range. Ratios above 1 favour gmpthread; "
          '"vs native" is against the better of the two native columns.')
EPILOG = """GO names a Go 1.26 to use; without it micromamba installs one in the build folder.
GMP_DEBUG is passed on to the runtime. The status is 1 if a run gave no figure; a missed goal
shows only in the tables."""


def positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def make_parser():
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__, epilog=EPILOG)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME",
        help="a group (core, programs, scale, wide), a row, rows without their number (rwlock), "
             "or a pattern ('*-2000'); the default is all")
    add("--list", action="store_true", help="list the rows and run nothing")
    add("--runs", type=positive, help="runs by each contender (default: 5 for core, else 3)")
    add("--ms", type=positive, default=200, help="the measured time of a run (default: 200)")
    add("--procs", type=positive, default=2, help="Ps, and cores for everyone (default: 2)")
    add("--only", action="append", choices=CONTENDERS, help="run this contender; may be repeated")
    add("--json", type=Path, metavar="FILE", help="save every sample")
    add("--load", type=Path, metavar="FILE", help="show saved samples and run nothing")
    add("--svg", type=Path, metavar="FILE", help="draw a bar chart of the ratios")
    return parser


def prepare_machine(procs):
    """Gives all contenders the same cores, and describes them."""
    cores = sorted(os.sched_getaffinity(0))[:procs]
    os.sched_setaffinity(0, cores)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    model, = find(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{procs} Ps on {len(cores)} cores of {model}, Linux {platform.release()}, "
            f"{os.confstr('CS_GNU_LIBC_VERSION')}.")


def run_row(row, runs, options):
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    wanted = [CONTENDERS[name] for name in options.only or CONTENDERS]
    outcomes = {contender: {"samples": {}} for contender in row.contenders if contender in wanted}
    for _ in range(options.runs or min(runs, row.most_runs or runs)):
        for contender, outcome in outcomes.items():
            if "failure" in outcome:
                continue
            try:
                figures = Trial(row, contender, options.procs, options.ms).measure()
            except Failure as failure:
                outcome["failure"] = failure.args
                continue
            for key, value in figures.items():
                outcome["samples"].setdefault(key, []).append(value)
    return outcomes


def run_group(group, record, options):
    tools.need_packages({package for row in group.rows for package in row.packages})
    for row in group.rows:
        print(f"running {row.name}", file=sys.stderr, flush=True)
        record["results"][row.name] = run_row(row, group.runs, options)
        if options.json:  # after each row, so that an interrupted run loses nothing
            options.json.write_text(json.dumps(record, indent=1) + "\n")


def load(path):
    try:
        record = json.loads(path.read_text())
        return {"machine": record["machine"], "results": dict(record["results"])}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} was not saved by --json: {error!r}") from error


def report(groups, options):
    """Returns whether every run gave its figures."""
    if options.load:
        record = load(options.load)
    else:
        record = {"machine": prepare_machine(options.procs), "results": {}}
    print(f"{record['machine']}\n{LEGEND}\n", flush=True)
    sections = []
    for group in groups:
        if not options.load:
            run_group(group, record, options)
        summaries = summarise(record["results"], group)
        if summaries:
            print(tables.section(group, summaries), flush=True)
            sections.append((group, summaries))
    if options.svg:
        options.svg.write_text(chart.draw(sections))
    return not any(tables.failures(summaries) for _, summaries in sections)


def main():
    parser = make_parser()
    options = parser.parse_intermixed_args()
    # Unwinding stops the servers and removes the scratch folder.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        groups = select(options.names)
        if not options.list:
            return 0 if report(groups, options) else 1
    except (ValueError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    for group in groups:
        for row in group.rows:
            print(f"{group.name:9}{row.name:22}{row.figures[0].label}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
