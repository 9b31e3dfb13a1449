# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with ./run
# The suite of CPython's tests of threads, signals, processes and waiting. One test is one class.

python=/usr/bin/python3
python_modules=(test_thread test_threading test_threading_local test_threadsignals
    test_threadedtempfile test_queue test_signal test_faulthandler test_fork1 test_wait3 test_wait4
    test_subprocess test_selectors test_select test_poll test_epoll)

python_install() {
    need_packages python3
    need_packages "lib$(basename "$(realpath "$python")")-testsuite"
}

python_version() {
    "$python" -VV
    echo "${python_modules[@]}"
}

# python_prepare FOLDER: prints the tests' names, as MODULE.CLASS.
python_prepare() {
    (cd "$1" && "$python" -I -m test --list-cases "${python_modules[@]}") |
        sed -nE 's/^test\.([^.]+\.[^.]+)\..*/\1/p' | sort -u
}

# python_command FOLDER TEST: sets $command.
python_command() {
    # --timeout starts a watchdog thread, so the tests that make no thread also run on the runtime.
    # It prints every thread's stack before our own limit ends a hang.
    command=("$python" -I -m test -v --timeout=$((time_limit * 9 / 10 + 1)) --match="test.$2.*"
        "${2%%.*}")
}

# python_skipped_itself OUTPUT: a class that skips all its cases, such as one for Windows, exits
# with 0 too.
python_skipped_itself() {
    ! grep -qE '(^|\.\.\. )ok$' "$1"
}
