# shellcheck shell=bash
# Running outside programs: unprivileged, for a bounded time, and leaving no process behind.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

# A prefix for commands: root runs them as nobody.
unprivileged=()
[ "$(id -u)" -ne 0 ] || unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

# Ends the script after a mistake in its use.
refuse() {
    say "$@"
    exit 2
}

# need_count OPTION VALUE
need_count() {
    [[ $2 =~ ^[1-9][0-9]{0,5}$ ]] || refuse "$1 takes a positive whole number, not '$2'"
}

# Gives the named files to the user that $unprivileged runs as.
hand_over() {
    [ ${#unprivileged[@]} -eq 0 ] || chown -R nobody:nogroup "$@"
}

# Makes a folder, $scratch, whose short, plain path suits sockets and LD_PRELOAD. When the script
# ends, the folder goes, and so does every session that is still running.
make_scratch() {
    scratch=$(mktemp -d /tmp/gmpthread.XXXXXX)
    chmod 755 "$scratch"
    mkdir "$scratch/sessions"
    trap clean_up EXIT
    trap 'exit 130' INT TERM HUP
}

clean_up() {
    local job
    for job in $(jobs -pr); do kill "$job" 2>/dev/null || true; done
    end_sessions
    wait
    rm -rf "$scratch"
}

# stage_library FOLDER [LIBRARY]: copies LIBRARY, or else a fresh build, into FOLDER and names the
# copy in $library. The unprivileged user may be unable to reach the original, and a rebuild must
# not change it in the middle of a run.
stage_library() {
    local original=${2:-$build/libgmpthread.so}
    # shellcheck disable=SC2119 # configure needs no options
    [ -n "${2:-}" ] || build_project
    [ -f "$original" ] || refuse "there is no library at $original"
    library=$1/libgmpthread.so
    install -m 755 "$original" "$library"
}

# start_session COMMAND...: starts COMMAND, unprivileged, in a session of its own whose id is $!.
# The shell makes background jobs ignore SIGINT and SIGQUIT; env undoes that.
start_session() {
    setsid env --default-signal "${unprivileged[@]}" "$@" </dev/null &
    [ -z "${scratch:-}" ] || touch "$scratch/sessions/$!"
}

# Kills what is left of a session from start_session.
end_session() {
    pkill -KILL --session "$1" || true
    [ -z "${scratch:-}" ] || rm -f "$scratch/sessions/$1"
}

end_sessions() {
    local session
    for session in "$scratch"/sessions/*; do
        [ ! -e "$session" ] || end_session "${session##*/}"
    done
}

# bounded SECONDS COMMAND...: runs COMMAND, unprivileged, and returns its status: 124 if it was too
# slow.
bounded() {
    local session status=0
    start_session timeout --verbose --kill-after=5 "$@"
    session=$!
    wait "$session" || status=$?
    end_session "$session"
    return "$status"
}

# Puts a status from bounded into words.
describe_status() {
    if [ "$1" -eq 124 ]; then
        echo "timed out"
    elif [ "$1" -gt 128 ] && [ "$1" -le 192 ]; then
        echo "killed by SIG$(kill -l "$1")"
    else
        echo "exit status $1"
    fi
}

# report_totals PASSED FAILED SKIPPED: prints a run's last line. Succeeds if some passed and none
# failed.
report_totals() {
    echo "$1 passed, $2 failed, $3 skipped"
    [ "$1" -gt 0 ] && [ "$2" -eq 0 ]
}
