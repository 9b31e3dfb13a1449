"""Finds, installs and builds what the rows run. Each is made once, when first needed."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from model import Failure

SOURCES = Path(__file__).resolve().parents[1]
ROOT = SOURCES.parents[1]
BUILD = Path(os.environ.get("BUILD_DIR") or ROOT / "build").resolve()
LIBRARY = BUILD / "libgmpthread.so"
WORKLOADS = BUILD / "tests/bench/workloads"
MADE = BUILD / "tests/bench/made"
GO_PACKAGE = "go-nocgo=1.26"

# Open to all, because servers that give up root write their logs below it.
_scratch = tempfile.TemporaryDirectory(prefix="gmpthread-bench-")
SCRATCH = Path(_scratch.name)
SCRATCH.chmod(0o755)


def build(*command, **options):
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=900, **options)
    except subprocess.CalledProcessError as error:
        raise Failure("not built", error.stderr.strip()) from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure("not built", str(error)) from error


@functools.cache
def staged_library():
    """A copy that unprivileged servers can read, and that no rebuild changes between runs."""
    if not LIBRARY.exists():
        raise Failure("not built", f"{LIBRARY} is missing")
    copy = Path(shutil.copy(LIBRARY, SCRATCH))
    copy.chmod(0o755)
    return copy


def need_packages(packages):
    script = '. "$1"; shift; need_packages "$@"'
    subprocess.run(["bash", "-c", script, "bench", ROOT / "scripts/lib.sh", *packages], check=False)


def go_compiler():
    if os.environ.get("GO"):
        return os.environ["GO"]
    prefix = BUILD / "tests/bench/go-toolchain"
    if not (prefix / "bin/go").exists():
        if not shutil.which("micromamba"):
            raise Failure("no Go", "install micromamba, or name a Go 1.26 in GO")
        build("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", GO_PACKAGE)
    return prefix / "bin/go"


@functools.cache
def go_workloads():
    program = MADE / "workloads-go"
    settings = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}
    build(go_compiler(), "build", "-C", SOURCES / "go", "-o", program, env=os.environ | settings)
    return program


@functools.cache
def java_classes():
    build("javac", "-d", MADE, SOURCES / "languages/Ring.java")
    return MADE


@functools.cache
def rust_channels():
    MADE.mkdir(exist_ok=True)
    build("rustc", "-O", "--edition=2021", "--out-dir", MADE, SOURCES / "languages/channels.rs")
    return MADE / "channels"
