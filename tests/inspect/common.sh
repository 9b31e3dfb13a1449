# shellcheck shell=bash disable=SC2154 # "run" sets $build
# "run" is the runner of tests/tools, which takes its tests from the files beside the link.

programs=$build/tests/inspect
listing_tests=$([ "${1-}" = --one ] || echo yes)

# Leaves out the tests named test_GROUP_* unless the command that follows works on this machine.
skip_unless() {
    local group=$1 name
    shift
    if [ -n "$listing_tests" ] && ! timeout 60 "$@" >/dev/null 2>&1; then
        for name in $(compgen -A function "test_${group}_"); do
            echo "skip ${name#test_} (this machine cannot run it)"
            unset -f "$name"
        done
    fi
}

# Starts a command that says "ready" and then runs until its input ends, as it does when the test
# does. Sets $pid.
start() {
    [ -p said ] || mkfifo said
    exec 8> >(exec "$@" >said)
    pid=$!
    exec 9<said
    read -r -u 9 || fail "$* did not start"
}

start_scene() {
    start gmprun -p 2 "$programs/subject" "$1"
}

# Lets that command end, and fails unless it ends well.
finish() {
    exec 8>&-
    wait "$pid" || fail "the program ended with status $?"
}

# Dumps the process until the dump, which is then in "out", has a match for the pattern.
dump_until() {
    for _ in {1..50}; do
        expect 0 gmpdump "$pid"
        ! grep -qE -- "$1" out || return 0
        sleep 0.1
    done
    fail "no dump had: $1"
}

# Starts the scene "stuck", perhaps with another library, and waits until it has got stuck.
start_stuck() {
    start env LD_PRELOAD="${1:-$build/libgmpthread.so}" GMP_PROCS=2 "$programs/subject" stuck
    dump_until ', 21 waiting$'
}

# Whether FILE has a match for a pattern that may span lines.
spans() {
    LC_ALL=C grep -qPz -- "$2" "$1" || fail "$1 lacks: $2"
}
