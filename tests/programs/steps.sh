# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with ./run and the cases
# What the files in cases/ are written with.

sources=$here/sources
# A server may pin a housekeeping thread or two, but not its workers, of which each has 8 or more.
most_pins=2

# choose_runtime PROCS|native: sets $preload, the library or nothing, and $runtime, the environment.
choose_runtime() {
    preload=
    runtime=()
    runtime_log=$PWD/gmpthread.log
    [ "$1" != native ] || return 0
    preload=$library
    runtime=(LD_PRELOAD="$library" GMP_PROCS="$1" GMP_DEBUG="stats=1,log=$runtime_log$extra_debug")
    started="^gmpthread: started: pid=[0-9]* procs=$1\b"
}

reject() {
    say "$@"
    exit 1
}

clear_runtime_log() {
    : >"$runtime_log"
    hand_over "$runtime_log"
}

prove_runtime_was_on() {
    [ -n "$preload" ] || return 0
    cat "$runtime_log" >&2
    ! grep -q '^gmpthread: staying native' "$runtime_log" || reject "a process stayed native"
    grep -q "$started" "$runtime_log" || reject "the runtime did not start"
}

prove_workers_unpinned() {
    local pins
    [ -n "$preload" ] || return 0
    pins=$(sed -nE 's/^gmpthread: stats:.* pins=([0-9]+).*/\1/p' "$runtime_log" |
        sort -n | tail -n 1)
    [ -n "$pins" ] || reject "the server wrote no statistics at exit"
    [ "$pins" -le "$most_pins" ] || reject "the server pinned $pins threads"
}

# subject [VARIABLE=VALUE...] COMMAND...: runs the program under test, which must exit with
# $expected_status, or else 0.
subject() {
    local status=0
    clear_runtime_log
    bounded "$time_limit" env "${runtime[@]}" "$@" || status=$?
    [ "$status" -eq "${expected_status:-0}" ] || {
        cat "$runtime_log" >&2
        reject "$(describe_status "$status"): $*"
    }
    prove_runtime_was_on
}

# client COMMAND...: runs it natively.
client() {
    bounded "$time_limit" "$@"
}

# serve NAME LOAD: starts the server under test, calls the function LOAD with its port, stops it.
serve() {
    rm -rf server
    clear_runtime_log
    start_server "$1" "$PWD/server" "${runtime[@]}" || reject "$1 did not start"
    "$2" "${server_port[$1]}"
    stop_server "$1" || reject "$1 did not shut down cleanly"
    prove_runtime_was_on
    prove_workers_unpinned
}

# web_load URL REQUESTS: small pages with and without keep-alive, then large ones at once.
web_load() {
    local results='^(Document Length|Complete requests|Failed requests|Non-2xx responses):'
    client ab -q -k -c "$server_connections" -n "$2" "$1/page" | grep -E "$results"
    client ab -q -c "$server_connections" -n $(($2 / 10)) "$1/page" | grep -E "$results"
    fetch --parallel --parallel-immediate --no-progress-meter "$1/large?[1-8]" -o 'large-#1'
    cksum large-? && rm large-?
}

# make_text LINES: writes the file "text", whose lines are in no order and compress moderately.
make_text() {
    seq "$1" | awk '{ print ($1 * 48271) % 2147483647, "line", $1 }' >text
}

# compile_java CLASS
compile_java() {
    command -v javac >/dev/null || need_packages default-jdk-headless
    javac -d . "$sources/$1.java"
}

# check_allocator LIBRARY [VARIABLE=VALUE...]: runs sources/allocate.c on that malloc, preloaded
# after the runtime and then, with the variables, before it.
check_allocator() {
    subject LD_PRELOAD="$preload $1" ./allocate "$1"
    subject LD_PRELOAD="$1 $preload" "${@:2}" ./allocate "$1"
}

# compile_c NAME [FLAG...]
compile_c() {
    need_packages build-essential
    cc -std=gnu23 -O2 -D_GNU_SOURCE -pthread -o "$1" "$sources/$1.c" "${@:2}"
}
