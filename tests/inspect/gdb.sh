# shellcheck shell=bash disable=SC2016,SC2154 # quoted code is for gdb; common.sh sets the rest

gdb_script=$root/tools/gdb/libgmpthread.so-gdb.py

debug() {
    expect 0 gdb -nx -batch -x "$gdb_script" "$@"
    lacks err 'Python Exception|Traceback'
}

# The arguments tell gdb where the scene "stuck" is.
check_stuck_scene() {
    debug "$@" -ex 'info gs' -ex 'g 4 print answer' -ex 'g 99' -ex 'g x' -ex 'g 1 print nothing' \
        -ex 'g all bt 8'
    [ "$(grep -cE '^. G[0-9]+ ' out)" -eq 21 ] || fail 'not every G is listed'
    contains out 'G1 "left" .* mutex .*<second_lock> held by G2 "right", in lock_both at .*stuck.c'
    contains out 'G4 "reader" .* waiting: read of fd 40, in read_pipe '
    contains out '^\$1 = 42$'
    contains err 'There is no G99'
    contains err '^Usage: g '
    contains err '^No symbol "nothing"'
    spans out 'G0 "main":\n#\d+ .* await_end_of_input .*\n#\d+ .* scene_stuck .*\n#\d+ .* main '
    spans out 'G5 "joiner":\n(#.*\n)*#\d+ .* join \('
    spans out 'G6 "handler":\n#.* sleep_in_handler .*\n.*signal handler called'
    spans out 'signal handler called.*\n(#.*\n)*#.* raise_signal '
}

test_gdb_shows_the_gs_of_a_live_process() {
    start_stuck
    check_stuck_scene -p "$pid"
    finish
}

test_gdb_needs_no_symbols_in_the_library() {
    strip -o libgmpthread.so "$build/libgmpthread.so"
    start_stuck "$PWD/libgmpthread.so"
    check_stuck_scene -p "$pid"
}

test_gdb_shows_the_gs_of_a_core_file() {
    ulimit -s 256 # gcore writes whole stacks
    start_stuck
    debug -p "$pid" -ex 'gcore core'
    finish
    check_stuck_scene "$programs/subject" core
}

test_crash_leaves_a_core_file_that_shows_the_gs() {
    ulimit -s 256 -c unlimited
    start_stuck
    kill -ABRT "$pid"
    ! wait "$pid" || fail 'the program survived'
    check_stuck_scene "$programs/subject" core*
}

test_gdb_stops_at_a_breakpoint_and_not_at_our_signals() {
    GMP_DEBUG=patch=0,stats=1 debug -ex 'set exec-wrapper gmprun -p 1' \
        -ex 'tbreak compute_inner' -ex 'run compute' -ex 'info gs' -ex 'g all' -ex continue \
        "$programs/subject"
    contains out '^\* G[01] .* running, in compute_inner '
    spans out '#0 +compute_inner .*\n#1 .* compute_outer '
    contains out 'exited normally'
    lacks out 'SIGSYS|SIGURG'
    contains err 'stats: .* preemptions=[1-9][0-9]* traps=[1-9]'
}

test_gdb_loads_the_installed_script_by_itself() {
    local folder
    folder=$PWD/auto-load$(cd "$build" && pwd -P)
    make -s -C "$build" install-dist_gdbscriptDATA gdbscriptdir="$folder" DESTDIR=
    start_stuck
    expect 0 gdb -nx -batch -iex "add-auto-load-scripts-directory $PWD/auto-load" \
        -iex "add-auto-load-safe-path $PWD" -p "$pid" -ex 'info gs'
    contains out 'G4 "reader"'
}

test_gdb_is_named_when_it_keeps_gmpdump_out() {
    start_stuck
    debug -p "$pid" -ex "shell gmpdump $pid"
    contains err "process $pid is being traced by process [0-9]+"
}

skip_unless gdb gdb -nx -batch -ex run -ex 'python pass' true
skip_unless crash bash -c 'ulimit -c unlimited && grep -qx core /proc/sys/kernel/core_pattern &&
    gdb -nx -batch -ex "python pass"'
