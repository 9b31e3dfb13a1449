# shellcheck shell=bash disable=SC2016,SC2154 # quoted code is for the child; "run" sets $build
# Verdicts are tested on figures that the command prints, so that none depends on the clock.

# Compares a shell command, given last, in two runs of each side.
compare_shell() {
    gmpcompare --runs 2 --warmup 0 --export-json json "${@:1:$#-1}" -- sh -c "${!#}"
}

# A command that never ends, with a child that leaves the session and one that ignores SIGTERM.
stubborn='setsid sleep 100 & echo $! >>pids; trap "" TERM; sleep 100 & echo $! >>pids
    echo $$ >>pids; : >started; wait'

test_gmpcompare_reports_every_measure() {
    expect 0 gmpcompare -r 1 -w 0 -p 2 --export-json json -- subject threads 50 2
    contains out '^  Time +[0-9.]+ s$'
    contains out '^  CPU +[0-9.]+ m?s user, [0-9.]+ m?s system$'
    contains out '^  Peak memory +[0-9.]+ MiB$'
    contains out '^  Kernel context switches [0-9,]+$'
    contains out '^  Kernel threads +51$'
    contains out '^  Kernel threads +[1-6] for 51 Gs$'
    contains out 'one run gives no confidence interval'
    contains out '^  Mostly '
    equals err ''
    json_holds json '.results[0] | .wall_seconds.mean >= 2 and .context_switches.mean >= 50'
    json_holds json '.results[1].runtime | .procs == 2 and .counters.gs == 51'
}

test_gmpcompare_measures_the_commands_memory() {
    expect 0 compare_shell 'dd if=/dev/zero of=/dev/null bs=64M count=1'
    json_holds json 'all(.results[].peak_memory_bytes.values[]; . >= 64 * 1024 * 1024)'
}

test_gmpcompare_takes_turns_after_warming_up() {
    expect 0 compare_shell --warmup 1 --prepare 'echo prepare >>log' 'subject where >>log'
    equals log "$(printf 'prepare\n%s\n' native gmpthread gmpthread native native gmpthread)"
    json_holds json '[.results[].wall_seconds.values | length] == [2, 2]'
}

test_gmpcompare_keeps_native_runs_native() {
    expect 0 gmprun gmpcompare -r 1 -w 0 -- sh -c 'subject where >>log'
    equals log $'native\ngmpthread'
}

test_gmpcompare_says_whether_outputs_are_equal() {
    expect 0 compare_shell 'subject threads 2; echo same'
    contains out 'the outputs were equal'
    expect 0 compare_shell 'subject where'
    contains out 'Standard output on gmpthread differs from native'
    expect 0 compare_shell 'echo $$ >&2'
    contains out 'Standard error varies between native runs'
    json_holds json '.stdout == "equal" and .stderr == "varies"'
}

test_gmpcompare_says_when_the_runtime_never_started() {
    expect 0 gmpcompare -r 2 --export-json json true
    contains out 'never started: the command created no thread'
    lacks out 'faster|slower'
    json_holds json '.best == null and .results[1].speedup == null'
    expect 0 gmpcompare -r 2 subject-static where
    contains out 'never started: .*subject-static is statically linked'
}

test_gmpcompare_passes_on_the_runtimes_messages() {
    GMP_DEBUG=bogus=1 expect 0 gmpcompare -r 1 subject threads 1
    contains out 'The runtime said: .*bogus'
}

test_gmpcompare_treats_a_failure_as_an_error() {
    expect 1 compare_shell 'echo the reason >&2; exit 3'
    contains err 'native run: the command exited with status 3'
    contains err '\| the reason'
    lacks out 'Time'
    [ ! -e json ]
    expect 1 compare_shell --ignore-failure 'kill -KILL $$'
    contains err 'killed by signal 9'
    expect 1 compare_shell --prepare false true
    contains err 'the --prepare command exited with status 1'
    expect 127 gmpcompare 'sleep 1'
    contains err 'separate words'
}

test_gmpcompare_requires_one_exit_status() {
    expect 0 compare_shell --ignore-failure 'exit 3'
    contains out 'Every run exited with status 3'
    expect 1 compare_shell --ignore-failure '[ "$(subject where)" = native ]'
    contains err 'gmpthread run: the command exited with status 1, but with 0 in the first native'
}

test_gmpcompare_gives_each_run_the_same_input() {
    seq 200000 >input
    expect 0 compare_shell 'cmp - input' <input
    expect 0 compare_shell 'cmp - input' < <(seq 200000)
    expect 0 compare_shell --input input 'cmp - input'
    expect 0 compare_shell --input <(seq 200000) 'cmp - input'
    expect 0 compare_shell 'cmp - /dev/null' <&-
}

test_gmpcompare_does_not_wait_for_endless_input() {
    expect 0 compare_shell 'head -c 300000' </dev/urandom
    json_holds json '.stdout == "equal"'
    mkfifo idle
    expect 0 compare_shell true <>idle
}

test_gmpcompare_scans_procs_by_a_metric() {
    local program='subject threads 1; echo "rate: $((${GMP_PROCS:-2} % 5 * 100))"'
    expect 0 compare_shell --procs 1,4,2 --metric 'rate: (\d+)' "$program"
    contains out '^  native +█{14} +200$'
    contains out '^  GMP_PROCS=1 +█{7} +100  2.00× worse$'
    contains out '^  GMP_PROCS=4 +█{28} +400  2.00× better$'
    contains out '^  GMP_PROCS=2 +█{14} +200  no clear difference$'
    contains out 'The best setting is GMP_PROCS=4, clearly ahead of GMP_PROCS=2'
    json_holds json '[.results[1:][].runtime.procs] == [1, 4, 2]'
    expect 0 compare_shell --procs 1,4,2 --metric rate --lower-is-better "$program"
    json_holds json '.best == "GMP_PROCS=1" and .results[1].speedup.ratio == 2'
}

test_gmpcompare_needs_the_metric_in_every_run() {
    expect 0 compare_shell --metric rate 'echo rate 5 >&2'
    expect 1 compare_shell --metric rate 'echo speed 5'
    contains err "--metric 'rate' finds no number"
    contains err '\| speed 5'
}

test_gmpcompare_exports_any_text_as_text() {
    local words=(true $'"a\\\n|`<b>\xff\e[31m' "it's") copy=()
    expect 0 gmpcompare -r 2 --export-json - --export-markdown table.md -- "${words[@]}"
    iconv -f UTF-8 -t UTF-8 out err table.md >all
    lacks all $'\e'
    eval "copy=($(jq -r .command out))"
    [ "${copy[*]}" = "${words[*]}" ]
    contains table.md '^    Command: true '
    equals <(grep '^|' table.md | tr -cd '|\n' | uniq -c | xargs) '4 ||||||||||'
}

test_gmpcompare_reports_a_full_disk() {
    expect 1 gmpcompare -r 1 --export-json /dev/full true
    contains err 'cannot write /dev/full: No space left'
    expect 1 sh -c 'gmpcompare -r 1 true >/dev/full'
}

test_gmpcompare_refuses_bad_options() {
    refuses '--runs needs a whole number' gmpcompare --runs 0 true
    refuses '--warmup needs a whole number' gmpcompare --warmup -1 true
    refuses '--timeout needs a positive number' gmpcompare --timeout soon true
    refuses "--procs needs a whole number .* not ''" gmpcompare --procs 1,,2 true
    refuses '--procs names 2 twice' gmpcompare --procs 2,2 true
    refuses 'at most 64' gmpcompare --procs "$(seq -s, 65)" true
    refuses 'Unmatched' gmpcompare --metric '(' true
    refuses '--ready needs --load' gmpcompare --ready true true
    refuses '--lower-is-better needs --metric' gmpcompare --lower-is-better true
    refuses 'cannot read missing' gmpcompare --input missing true
    refuses 'the same file' gmpcompare --export-json - --export-markdown - true
    refuses 'cannot write missing/x' gmpcompare --export-json missing/x touch ran
    [ ! -e ran ]
}

test_gmpcompare_draws_progress_only_on_a_terminal() {
    TERM=xterm expect 0 script -qec 'gmpcompare -r 1 -- sleep 0.3' /dev/null
    contains out '1/4 Warm-up +native'
    contains out '4/4 Measuring .*█.* ETA '
    contains out $'\e\\[1mCommand'
    TERM=xterm NO_COLOR=1 expect 0 script -qec 'gmpcompare -r 1 true' /dev/null
    lacks out $'\e\\[[0-9]+m'
    TERM=xterm expect 0 gmpcompare -r 1 -- sleep 0.1
    lacks out $'\e'
    equals err ''
}

test_gmpcompare_does_not_hang_on_a_command_that_wants_the_terminal() {
    expect 1 script -qec 'gmpcompare -- cat /dev/tty' /dev/null
    contains out 'stopped to use the terminal'
}

test_gmpcompare_timeout_leaves_nothing() {
    expect 1 compare_shell --timeout 2 "$stubborn"
    contains err 'timed out after 2 s'
    nothing_is_left
}

test_gmpcompare_interruption_leaves_nothing() {
    local signal
    for signal in INT TERM HUP; do
        rm -f started
        env --default-signal gmpcompare -- sh -c "$stubborn" &
        eventually test -e started
        kill -s "$signal" $!
        expect $((128 + $(kill -l "$signal"))) wait $!
        nothing_is_left
    done
}

test_gmpcompare_killed_outright_leaves_no_process() {
    gmpcompare -- sh -c "$stubborn" &
    eventually test -e started
    kill -KILL $!
    SECONDS=0
    eventually all_gone
    [ "$SECONDS" -lt 90 ] # or they only ran out by themselves
}

test_gmpcompare_ends_background_processes_of_a_run() {
    expect 0 compare_shell 'setsid sleep 100 & echo $! >>pids'
    nothing_is_left
}

test_gmpcompare_spares_children_that_it_did_not_start() {
    expect 0 sh -c 'sleep 100 & echo $! >pids; exec gmpcompare -r 1 true'
    contains "/proc/$(cat pids)/status" '^State:.[RSD]'
    kill "$(cat pids)"
}
