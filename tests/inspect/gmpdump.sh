# shellcheck shell=bash disable=SC2016,SC2154 # the trap expands later; common.sh sets the rest

# Whether the G of that name has these functions in its backtrace, in this order.
has_frames() {
    local pattern="(?m)^G\\d+ \"$1\" .*\\n(?:[Ga].*\\n)*" name
    for name in "${@:2}"; do pattern+="(?: {4}.*\\n)*? {4}#\\d+ +${name}[ \\n].*\\n?"; done
    spans out "$pattern"
}

test_gmpdump_answers_help_and_refuses_bad_operands() {
    expect 0 gmpdump --version
    contains out '^gmpdump \(gmpthread\) [0-9]'
    expect 0 gmpdump --help
    contains out '^Usage: gmpdump .*PID'
    refuses 'no process id given' gmpdump
    refuses "PID needs a whole number .* not 'nginx'" gmpdump nginx
    refuses "unexpected '2'" gmpdump 1 2
    expect 1 gmpdump 2000000000
    contains err 'process 2000000000: No such process'
}

test_gmpdump_says_why_there_are_no_gs() {
    start "$programs/subject" alone
    expect 1 gmpdump "$pid"
    contains err 'has not loaded libgmpthread.so'
    finish
    start_scene alone
    expect 1 gmpdump "$pid"
    contains err 'created no thread or stays native'
    finish
}

test_gmpdump_refuses_another_layout() {
    sed 's/g\.wait_object/g\.wait_target/' "$build/libgmpthread.so" >libgmpthread.so
    start env LD_PRELOAD="$PWD/libgmpthread.so" "$programs/subject" crowd
    expect 1 gmpdump "$pid"
    contains err 'another build of libgmpthread.so'
}

test_gmpdump_says_what_each_g_waits_for() {
    start_stuck
    contains out "^Process $pid: 21 Gs on [0-9]+ Ms"
    contains out "^G0 \"main\" tid=$pid waiting for [0-9.]+ m?s: read of fd 0$"
    contains out '"reader" .*: read of fd 40$'
    contains out '"bystander" .*: mutex 0x[0-9a-f]+ <first_lock> held by G1 "left"$'
    contains out '"joiner" .*: join of G1 "left"$'
    contains out '"idler" .*: condvar 0x[0-9a-f]+ <no_work>$'
    contains out '"handler" .*: sleep ending in 3[56][0-9]{2}\.[0-9]+ s$'
    contains out 'x0a.x1bé.xff.xe2.x82" .*: PI futex .* held by G0 "main"$'
    finish
}

test_gmpdump_measures_the_wait() {
    local before=$SECONDS waited
    start_stuck
    sleep 1.1
    expect 0 gmpdump "$pid"
    waited=$(sed -En 's/.*"reader" .* for ([0-9]+)\.[0-9]+ s:.*/\1/p' out)
    ((waited >= 1 && waited <= SECONDS - before + 1)) || fail "it has not waited $waited s"
}

test_gmpdump_points_out_the_cycle_alone() {
    start_stuck
    [ "$(grep -c '^Deadlock' out)" -eq 1 ] || fail 'not one cycle'
    spans out 'cycle:\n  G1 "left" .*<second_lock> held by G2 "right"\n'\
'  G2 "right" .*<first_lock> held by G1 "left"\n\n'
}

test_gmpdump_unwinds_and_names_frames() {
    local line
    start_stuck
    line=$(grep -n 'deadlocks here' "$here/stuck.c" | cut -d: -f1)
    contains out "#[01] +lock_both at .*stuck\.c:$line$"
    has_frames main read await_end_of_input scene_stuck main _start
    has_frames idler pthread_cond_wait idle
    has_frames joiner join
    has_frames handler sleep_in_handler '<signal handler called>' raise_signal
    has_frames deep lock_one recurse recurse
    contains out 'deeper frames are left out'
    lacks out 'g_park|cpu_switch|no frames'
}

test_gmpdump_groups_equal_stacks() {
    start_scene crowd
    dump_until ' 2001 Gs .*, 2001 waiting$'
    contains out '^2000 Gs with this stack:$'
    contains out '^and 1990 more'
    lacks out Deadlock
    expect 0 gmpdump --all "$pid"
    [ "$(grep -c '^G[0-9]* "idler"' out)" -eq 2000 ] || fail '--all does not list them all'
    [ "$(grep -c ' idle at ' out)" -eq 1 ] || fail 'the stack is not shown once'
}

test_gmpdump_reads_a_stripped_library_that_is_gone() {
    strip -o libgmpthread.so "$build/libgmpthread.so"
    start_stuck "$PWD/libgmpthread.so"
    has_frames idler pthread_cond_wait idle
    rm libgmpthread.so
    expect 0 gmpdump "$pid"
    has_frames idler idle
    has_frames left lock_both
}

test_gmpdump_cuts_no_call_short() {
    start_scene calls
    dump_until ', 1 syscall, 4 waiting$'
    for _ in 1 2 3 4 5; do expect 0 gmpdump "$pid"; done
    contains out '"writer" .* syscall on M[0-9]+ for '
    has_frames writer write write_fifo
    finish
}

test_gmpdump_follows_running_gs_and_loses_no_signal() {
    local patch
    for patch in 0 1; do
        GMP_DEBUG=patch=$patch start_scene busy
        dump_until '"spinner" .* running on M'
        for _ in 1 2 3 4 5; do
            expect 0 gmpdump "$pid"
            has_frames spinner busy_spinning
            cat out >>dumps
        done
        finish
        # A G that is caught just as it enters the runtime shows no frames, so one dump will do.
        mv dumps out
        has_frames yielder busy_yielding
        has_frames caller busy_calling
        has_frames signaller busy_signalling
    done
}

test_gmpdump_leaves_a_stopped_process_stopped() {
    start_stuck
    kill -STOP "$pid"
    trap 'kill -CONT "$pid" 2>/dev/null || true' EXIT
    eventually grep -q stopped "/proc/$pid/status"
    expect 0 gmpdump "$pid"
    has_frames left lock_both
    eventually grep -q stopped "/proc/$pid/status"
    kill -CONT "$pid"
    finish
}

test_container_processes_are_dumped_from_outside() {
    start unshare --map-root-user --pid --fork gmprun -p 2 "$programs/subject" calls
    pid=$(pgrep -P "$pid")
    dump_until ', 1 syscall, 4 waiting$'
    contains out '^G0 "main" tid=1 '
    has_frames writer write_fifo
}

test_setpriv_another_user_is_refused() {
    start_stuck
    expect 1 setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/7 "$pid" \
        7<"$build/gmpdump"
    contains err 'no permission to inspect'
    equals out ''
}

skip_unless container unshare --map-root-user --pid --fork pgrep --version
skip_unless setpriv setpriv --reuid=65534 true
