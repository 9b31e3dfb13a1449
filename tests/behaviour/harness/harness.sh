# shellcheck shell=bash
# For tests that look at the library from outside. Each function case_NAME is a case; the runner
# sets LIBRARY and PROGRAMS, and starts each case in an empty directory.
set -euo pipefail
: "${LIBRARY:=}" "${PROGRAMS:=}" # --list needs neither

fail() {
    echo "$*"
    exit 1
}

# Follows the protocol of the compiled programs; call it last, with the script's arguments.
run_cases() {
    if [ "${1:-}" = --list ]; then
        compgen -A function case_ | sed 's/^case_\(.*\)/\1 outside/'
    elif [ $# -eq 1 ] && declare -F "case_$1" >/dev/null; then
        "case_$1"
        echo ok
    else
        echo "usage: $0 --list | CASE" >&2
        exit 2
    fi
}
