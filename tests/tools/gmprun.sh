# shellcheck shell=bash disable=SC2016,SC2154 # quoted code is for the child; "run" sets $build

test_commands_answer_help_and_version() {
    local command option
    for command in gmprun gmpcompare; do
        expect 0 "$command" --version
        contains out "^$command \(gmpthread\) [0-9]+\.[0-9]+"
        refuses '--bogus: unknown option' "$command" --bogus true
        refuses 'no command given' "$command"
        expect 0 "$command" --help
        contains out "^Usage: $command "
        sed 's/\\-/-/g' "$root/man/$command.1" >manual
        grep -oE '^ +(-., )?--[a-z-]+' out | grep -oE -- '--.*' >options
        while read -r option; do contains manual "$option"; done <options
    done
}

test_gmprun_puts_threads_on_the_runtime() {
    expect 0 subject where
    equals out native
    expect 0 gmprun subject where
    equals out gmpthread
    equals err ''
}

test_gmprun_sets_procs_and_stats() {
    expect 0 gmprun -p 3 --stats -- subject threads 10
    contains err '^gmpthread: stats: .*procs=3 gs=11 '
}

test_gmprun_refuses_bad_procs() {
    local value
    for value in 0 -1 1025 many 2x '' 1.5 99999999999999999999; do
        refuses "-p needs a whole number from 1 to 1024, not '$value'" gmprun -p "$value" touch ran
    done
    [ ! -e ran ]
}

test_gmprun_keeps_the_users_settings() {
    expect 0 env LD_PRELOAD='libm.so.6 libdl.so.2' GMP_DEBUG=patch=0 \
        gmprun --stats gmprun printenv LD_PRELOAD GMP_DEBUG
    equals out "$(realpath "$build/libgmpthread.so"):libm.so.6:libdl.so.2"$'\npatch=0,stats=1'
}

test_gmprun_makes_the_trace_path_absolute() {
    expect 0 gmprun --trace 'my trace.json' printenv GMP_TRACE
    equals out "$(pwd -P)/my trace.json"
    refuses 'cannot write missing/t.json: No such file' gmprun --trace missing/t.json true
    refuses 'Is a directory' gmprun --trace . true
}

test_gmprun_becomes_the_command() {
    expect 0 sh -c 'echo $$; exec gmprun sh -c "echo \$\$"'
    [ "$(uniq -d out | wc -l)" -eq 1 ]
    expect 7 gmprun sh -c 'exit 7'
    expect 143 gmprun sh -c 'kill $$'
    expect 0 gmprun printf '[%s]' --stats -p '' -- 'a b' '!#:+'
    equals out '[--stats][-p][][--][a b][!#:+]'
    echo 'echo no interpreter line' >script
    chmod +x script
    expect 0 gmprun ./script
    equals out 'no interpreter line'
}

test_gmprun_fails_like_a_shell() {
    expect 127 gmprun no-such-command
    contains err 'no-such-command: command not found'
    echo '#!/no/such/interpreter' >broken-script
    expect 126 gmprun ./broken-script
    expect 126 env PATH="$PWD:$PATH" gmprun broken-script
    expect 126 gmprun "$PWD"
    chmod +x broken-script
    expect 127 gmprun ./broken-script
    contains err 'interpreter or loader is missing'
}

test_gmprun_warns_of_a_static_program() {
    expect 0 gmprun subject-static where
    equals out native
    contains err 'subject-static is statically linked, so it cannot be preloaded'
    cp "$build/tests/tools/subject-static" .
    echo '#!./subject-static where' >script
    chmod +x script
    expect 0 gmprun ./script
    contains err 'the interpreter ./subject-static is statically linked'
}

test_gmprun_warns_of_another_architecture() {
    cp "$build/tests/tools/subject" foreign
    # e_machine becomes EM_VAX, which no emulator claims.
    printf '\113' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    expect 126 gmprun ./foreign
    contains err 'another architecture'
}

# Only root can give a file away, and a mount may disarm it; id shows whether the bit took effect.
test_gmprun_warns_of_setuid_only_when_it_takes_effect() {
    cp "$(command -v id)" id
    chown nobody id 2>/dev/null || true
    chmod u+s id
    expect 0 gmprun ./id -u
    if [ "$(cat out)" = "$(id -u)" ]; then equals err ''; else contains err 'is setuid'; fi
}

test_gmprun_finds_the_library_under_any_prefix() {
    local prefix
    for prefix in plain 'with space' with:colon; do
        mkdir -p "$prefix"/{bin,lib}
        cp "$build/gmprun" "$prefix/bin"
        expect 125 "$prefix/bin/gmprun" true
        contains err 'cannot find libgmpthread.so'
        cp "$build/libgmpthread.so" "$prefix/lib"
    done
    ln -s plain/bin/gmprun link
    for prefix in plain/bin/gmprun 'with space/bin/gmprun' ./link; do
        expect 0 "$prefix" subject where
        equals out gmpthread
    done
    expect 125 with:colon/bin/gmprun true
    contains err "splits paths at ':'"
}
