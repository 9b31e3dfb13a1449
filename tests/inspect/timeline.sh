# shellcheck shell=bash disable=SC2016,SC2154 # quoted code is for jq; common.sh sets $programs

record() {
    expect 0 gmprun -p "$1" --stats --trace trace.json "$programs/$2" "${@:3}"
}

events_hold() {
    jq -e ".traceEvents | $1" "${2:-trace.json}" >/dev/null || fail "not so in the timeline: $1"
}

# The timeline has some instants of that name, and all that the counter has counted.
instants_match() {
    local counted
    counted=$(sed -En "s/.*stats: .* $2=([0-9]+).*/\1/p" err)
    events_hold "map(select(.ph == \"i\" and (.name | test(\"$1\")))) |
        length | . > 0 and . >= $counted"
}

test_timeline_has_a_track_per_p_and_slices_of_gs() {
    record 3 turns
    events_hold 'map(select(.name == "thread_name").args.name) == ["P0", "P1", "P2", "without a P"]'
    events_hold 'map(select(.ph == "X").name) | unique == ["G0 turns", "G1 turns", "G2 turns"]'
    events_hold 'map(select(.args["then waits for"] == "sleep")) | length >= 10'
    events_hold 'map(select(.name == "create").args.g) | sort == [1, 2]'
    events_hold 'map(select(.name == "wake").args.g) | contains([1, 2])'
    # A P runs one G at a time.
    events_hold 'map(select(.ph == "X")) | group_by(.tid) |
        all(. as $s | all(range(1; length); $s[.].ts + 0.01 >= $s[. - 1].ts + $s[. - 1].dur))'
}

test_timeline_shows_steals() {
    # Whether a P runs dry while the other still has work is a matter of timing.
    until record 2 stealing && grep -q 'steals=[1-9]' err; do :; done
    instants_match steal steals
}

test_timeline_shows_handoffs() {
    record 1 handoff
    instants_match 'hand-off|retake' handoffs
}

test_timeline_shows_preemptions() {
    record 1 preemption
    equals out 'main ran again'
    instants_match preempt preemptions
}

test_timeline_is_json_whatever_the_names() {
    record 2 subject compute
    iconv -f UTF-8 -t UTF-8 trace.json >/dev/null # jq would mend bad bytes silently
    events_hold 'any(.name == "G1 \"q\\\n\u001b\u00e9\u00ff\u00e2\u0082")'
}

test_timeline_keeps_only_the_latest_events() {
    local switches slices
    record 1 subject flood
    switches=$(sed -En 's/.* switches=([0-9]+).*/\1/p' err)
    slices=$(grep -c '"ph":"X"' trace.json)
    ((slices > 10000 && slices <= 1 << 18 && switches > 1 << 19)) ||
        fail "$slices slices for $switches switches"
    events_hold 'any(.name | test(" last$"))'
}

test_timeline_of_a_forked_child_has_its_own_file() {
    record 2 subject fork
    events_hold 'map(.name) | any(test("in parent")) and all(test("in child") | not)'
    events_hold 'map(.name) | any(test("in child")) and all(test("in parent") | not)' \
        "trace.json.$(cat out)"
}

test_timeline_that_cannot_be_written_is_reported() {
    GMP_TRACE=missing/trace.json expect 0 gmprun "$programs/turns"
    equals out 1A2B3C4D5E
    contains err 'GMP_TRACE: cannot trace to .*/missing/trace.json: No such file'
}
