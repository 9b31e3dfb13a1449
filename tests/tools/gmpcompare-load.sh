# shellcheck shell=bash disable=SC2016 # quoted code is for the child
# gmpcompare --load. The servers listen on a Unix socket in the test's folder.

test_load_preloads_the_server_and_not_the_client() {
    expect 0 compare_shell --load 'echo $(subject ask socket) $(subject where) >>log' \
        'echo $$ >>pids; sleep 0.3; exec subject serve socket'
    equals log "$(printf '%s native\n' native gmpthread gmpthread native)"
    contains out "^  Client's time "
    contains out "^  Server's CPU "
    contains out 'The server used [0-9.]+× its native CPU time'
    json_holds json '.results[1].runtime.counters.gs == 2'
    nothing_is_left
}

test_load_compares_the_clients_metric_and_the_servers_resources() {
    expect 0 compare_shell --metric '\d+' \
        --load 'dd if=/dev/zero of=/dev/null bs=64M count=1; subject ask socket | wc -c' \
        'exec subject serve socket'
    json_holds json '[.results[].metric.mean] == [("native\n", "gmpthread\n") | length]'
    json_holds json '.results[0].peak_memory_bytes.max < 64 * 1024 * 1024'
}

test_load_follows_a_server_into_the_background() {
    expect 0 compare_shell --load 'subject ask socket' \
        'setsid subject serve socket & echo $! >>pids'
    nothing_is_left
}

test_load_waits_for_the_ready_command() {
    expect 0 compare_shell --ready 'test -e ready' --load 'rm ready' \
        'sleep 0.3; : >ready; exec sleep 100'
}

test_load_notices_a_server_that_leaves_no_counters() {
    expect 0 compare_shell --ready 'rm ready' --load true \
        'subject threads 1 100 & p=$!
         until [ "$(ls /proc/$p/task | wc -l)" -gt 1 ]; do sleep 0.05; done
         sleep 0.5; : >ready; wait'
    contains out 'The runtime ran but left no counters'
}

test_load_reports_a_server_that_fails() {
    expect 1 compare_shell --load true 'echo no such port >&2; exit 4'
    contains err 'the server exited with status 4 before it was ready'
    contains err '\| no such port'
    expect 1 compare_shell --load 'kill -KILL $(cat pids); sleep 100' \
        'echo $$ >pids; exec subject serve socket'
    contains err 'the server was killed by signal 9 .* under load'
    expect 1 compare_shell --ready 'test -e ready' --load true \
        'trap "exit 5" TERM; : >ready; while :; do sleep 0.1; done'
    contains err 'the server exited with status 5 when it was told to stop'
}

test_load_reports_a_server_that_is_never_ready() {
    expect 1 compare_shell --timeout 2 --load true 'echo $$ >pids; exec sleep 100'
    contains err 'not ready after 2 s: no listening socket'
    nothing_is_left
}

test_load_stops_the_server_when_the_client_fails() {
    expect 1 compare_shell --load 'exit 6' 'echo $$ >pids; exec subject serve socket'
    contains err 'the client exited with status 6'
    nothing_is_left
}

test_load_interruption_leaves_nothing() {
    env --default-signal gmpcompare --load 'echo $$ >>pids; : >started; exec sleep 100' \
        -- sh -c 'echo $$ >>pids; exec subject serve socket' &
    eventually test -e started
    kill -INT $!
    expect 130 wait $!
    nothing_is_left
}
