"""One run of one row by one contender."""

import contextlib
import os
import re
import signal
import subprocess

import tools
from model import GO, ONE_CORE, OURS, Failure


def find(pattern, output):
    """The groups of the pattern's first match in a program's output."""
    match = re.search(pattern, output, re.MULTILINE)
    if not match:
        raise Failure("no figure", f"nothing matches {pattern} in: {output[-300:]}")
    return match.groups()


def find_number(pattern, output):
    return float(find(pattern, output)[0])


def expect(holds, what):
    if not holds:
        raise Failure("wrong result", what)


def end_group(process):
    """Asks first, because a script must stop the servers that it started in other sessions."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        os.killpg(process.pid, signal.SIGKILL)


class Trial:
    def __init__(self, row, contender, procs, window_ms):
        self.row = row
        self.contender = contender
        self.procs = procs
        self.window_ms = round(window_ms * row.window_scale)
        self.log = tools.SCRATCH / "runtime.log"

    def prefix(self):
        """The words that make the command after them run as this contender."""
        if self.contender == OURS:
            debug = filter(None, (os.environ.get("GMP_DEBUG"), "stats=1", f"log={self.log}"))
            return ["env", f"LD_PRELOAD={tools.staged_library()}", f"GMP_PROCS={self.procs}",
                    "GMP_DEBUG=" + ",".join(debug)]
        if self.contender == ONE_CORE:
            return ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
        if self.contender == GO:
            return ["env", f"GOMAXPROCS={self.procs}"]
        return []

    def run(self, *command):
        """Runs the command as this contender, and returns its output."""
        return self.run_plain(*self.prefix(), *command)

    def run_plain(self, *command):
        """Runs a command on kernel threads and all cores, whoever the contender is."""
        environment = os.environ | {"WORKLOAD_MS": str(self.window_ms), "LC_ALL": "C"}
        timeout = self.row.timeout + 2 * self.window_ms / 1000
        try:
            process = subprocess.Popen(
                [str(word) for word in command], env=environment, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                text=True, errors="replace")
        except OSError as error:
            raise Failure("failed", str(error)) from error
        with process:
            try:
                output, errors = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                raise Failure("timeout", f"still running after {timeout:.0f} s") from None
            finally:
                if process.returncode is None:
                    end_group(process)
        if process.returncode < 0:
            raise Failure("crashed", signal.strsignal(-process.returncode))
        if process.returncode > 0:
            kind = "wrong result" if "wrong result" in errors else "failed"
            raise Failure(kind, f"status {process.returncode}: {(errors or output)[-300:]}")
        return output

    def run_for_figures(self, *command):
        """Runs a workload that prints lines of the form KEY: VALUE UNIT."""
        output = self.run(*command)
        return {figure.key: find_number(rf"^{figure.key}: (\S+)", output)
                for figure in self.row.figures}

    def measure(self):
        """The row's figures, and for gmpthread the count of traps."""
        if self.contender != OURS:
            return self.row.measure(self)
        self.log.write_text("")
        self.log.chmod(0o666)
        figures = self.row.measure(self)
        log = self.log.read_text(errors="replace")
        if self.row.makes_threads and "gmpthread: started:" not in log:
            raise Failure("stayed native", log or "the runtime did not start")
        traps = re.findall(r"^gmpthread: stats:.* traps=(\d+)", log, re.MULTILINE)
        return figures | ({"traps": sum(map(int, traps))} if traps else {})


def workload(*arguments):
    """Measures `workloads NAME [THREADS] [SIZE]`, in C or in Go."""

    def measure(trial):
        program = tools.go_workloads() if trial.contender == GO else tools.WORKLOADS
        return trial.run_for_figures(program, *arguments)

    return measure
