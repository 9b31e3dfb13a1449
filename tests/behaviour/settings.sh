#!/bin/bash
# GMP_PROCS, GMP_DEBUG, and where the runtime's lines go.
# shellcheck source=tests/behaviour/harness/harness.sh
. "$(dirname "$0")/harness/harness.sh"

launcher=()

# preload PROGRAM CASE [VARIABLE=VALUE]...: runs a case, which must pass, into the file "stderr".
preload() {
    context="${*@Q}"
    "${launcher[@]}" env LD_PRELOAD="$LIBRARY" "${@:3}" "$PROGRAMS/$1" "$2" >stdout 2>stderr ||
        fail "$context failed: $(cat stdout stderr)"
    [ "$(<stdout)" = ok ] || fail "$context printed: $(<stdout)"
}

with() {
    preload subject five_threads "$@"
}

# expect_lines COUNT PATTERN [FILE]
expect_lines() {
    local file=${3:-stderr}
    [ "$(grep -cE -- "$2" "$file")" = "$1" ] ||
        fail "$context: expected $1 lines like '$2' in $file: $(<"$file")"
}

statistic() {
    sed -n "s/^gmpthread: stats:.* $1=\([0-9]*\).*/\1/p" stderr | tail -n 1 # forked children end first
}

# expect_statistic NAME OPERATOR VALUE
expect_statistic() {
    test "$(statistic "$1")" "$2" "$3" || fail "$context: expected $*: $(<stderr)"
}

# A case that expects silence would pass with a library that does nothing.
prove_runtime_runs() {
    with GMP_DEBUG=stats=1
    expect_lines 1 '^gmpthread: stats: '
}

default_procs() {
    prove_runtime_runs
    default=$(statistic procs)
}

case_silent_by_default() {
    prove_runtime_runs
    with
    expect_lines 0 ''
    with GMP_PROCS= GMP_DEBUG=
    expect_lines 0 ''
    with GMP_DEBUG=stats=0
    expect_lines 0 ''
}

case_procs_is_obeyed() {
    local value
    for value in 1 3 1024 ' 5 ' $'7\r'; do
        with GMP_PROCS="$value" GMP_DEBUG=stats=1
        expect_lines 1 ''
        expect_statistic procs -eq "${value//[^0-9]/}"
    done
}

case_bad_procs_is_named_once_and_the_default_used() {
    local value
    default_procs
    for value in 0 -1 many 1025 3x 1.5 '3 4' 4294967299 18446744073709551619 '%s%n' $'3\nx' \
        "$(printf '9%.0s' {1..5000})"; do
        with GMP_PROCS="$value" GMP_DEBUG=stats=1
        expect_lines 2 ''
        expect_lines 1 '^gmpthread: .*GMP_PROCS'
        expect_statistic procs -eq "$default"
    done
}

case_empty_procs_is_unset() {
    default_procs
    with GMP_PROCS= GMP_DEBUG=stats=1
    expect_lines 1 ''
    expect_statistic procs -eq "$default"
}

case_default_procs_follows_the_affinity_mask() {
    local cpus first_cpu
    cpus=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
    default_procs
    # A cgroup's quota may lower it, but not below 2.
    expect_statistic procs -le "$cpus"
    expect_statistic procs -ge $((cpus < 2 ? cpus : 2))
    first_cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
    launcher=(taskset -c "$first_cpu")
    with GMP_DEBUG=stats=1
    expect_statistic procs -eq 1
}

case_stats_count_what_happened() {
    with GMP_DEBUG=stats=1
    expect_lines 1 ''
    expect_statistic gs -eq 6
    expect_statistic ms -ge 1
    expect_statistic pins -eq 0
    expect_statistic steals -ge 0
    preload blocking each_call_stalls_nobody_and_wakes GMP_PROCS=1 GMP_DEBUG=stats=1
    local name
    for name in switches handoffs preemptions traps polls; do
        expect_statistic "$name" -ge 1
    done
    preload pinning unshared_directory GMP_DEBUG=stats=1
    expect_statistic pins -ge 1
}

case_patching_can_be_turned_off() {
    preload threads c11_threads GMP_DEBUG=stats=1
    expect_statistic patches -ge 1
    preload threads c11_threads GMP_DEBUG=patch=0,stats=1
    expect_statistic patches -eq 0
    expect_statistic traps -ge 5
}

case_unknown_debug_key_is_named_and_the_rest_apply() {
    local key
    for key in bogus=1 bogus stat=1 statsx=1 '%s%n=1'; do
        with GMP_DEBUG="patch=0,$key,stats=1"
        expect_lines 2 ''
        expect_lines 1 "^gmpthread: .*${key%=*}\\b"
        expect_statistic patches -eq 0
    done
}

case_bad_debug_value_is_named() {
    local setting
    for setting in patch=maybe schedtrace=-5 shuffle=x; do
        with GMP_DEBUG="$setting"
        expect_lines 1 ''
        expect_lines 1 "^gmpthread: .*${setting%=*}"
    done
}

case_log_takes_every_line_and_appends() {
    echo earlier >log
    with GMP_PROCS=3 GMP_DEBUG="stats=1,log=$PWD/log"
    expect_lines 0 ''
    expect_lines 3 '' log
    expect_lines 1 '^earlier$' log
    expect_lines 1 '^gmpthread: started: pid=[0-9]+ procs=3$' log
    expect_lines 1 '^gmpthread: stats: ' log
}

case_unwritable_log_is_named() {
    with GMP_DEBUG="log=$PWD/missing/log"
    expect_lines 1 'missing/log'
}

case_forked_child_writes_its_own_lines() {
    preload subject forks_a_threaded_child GMP_DEBUG="stats=1,log=$PWD/log"
    expect_lines 2 '^gmpthread: started: ' log
    expect_lines 2 '^gmpthread: stats: ' log
    grep -o 'pid=[0-9]*' log | sort -u >pids
    expect_lines 2 '' pids
}

case_program_without_threads_is_left_alone() {
    prove_runtime_runs
    context="cat"
    touch log
    env LD_PRELOAD="$LIBRARY" GMP_DEBUG="stats=1,log=$PWD/log" cat /proc/self/status >status
    expect_lines 0 '' log
    expect_lines 1 '^Threads:\s1$' status
    expect_lines 1 '^SigCgt:\s0+$' status
}

case_staying_native_is_explained_in_one_line() {
    preload condvars shared_with_a_sigev_thread_that_came_first GMP_DEBUG=stats=1
    expect_lines 1 ''
    expect_lines 1 '^gmpthread: staying native: .+'
}

case_output_never_lands_in_a_reopened_descriptor_2() {
    local name
    prove_runtime_runs
    for name in reopens_2 reopens_2_before_any_thread reopens_2_after_closing_all replaces_2; do
        preload subject "$name" GMP_PROCS=many GMP_DEBUG=stats=1,schedtrace=1,bogus=1
        expect_lines 1 '' data
        expect_lines 1 '^mine$' data
    done
    launcher=(sh -c 'exec "$@" 2>&-' sh)
    preload subject reopens_2_before_any_thread GMP_PROCS=many GMP_DEBUG=stats=1
    expect_lines 1 '' data
}

run_cases "$@"
