#!/bin/bash
# The library shares a namespace with any program, so it may add no names and displace no unwinder.
# shellcheck source=tests/behaviour/harness/harness.sh
. "$(dirname "$0")/harness/harness.sh"

# Prints what a shared object defines, without versions. Type A is a version's own name.
names_in() {
    nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort -u
}

libraries_loaded() {
    ldd "$LIBRARY" | awk '$2 == "=>" { print $3 }'
}

# AddressSanitizer aborts behind any preloaded library, unless its options hook says not to.
case_only_names_of_libc() {
    local strangers
    names_in "$(libraries_loaded | grep '/libc\.so')" >libc
    names_in "$LIBRARY" >ours
    grep -qx pthread_create ours || fail "pthread_create is not exported"
    strangers=$(comm -23 ours libc | sed '/^__asan_default_options$/d')
    [ -z "$strangers" ] || fail "exported, but not by libc: $strangers"
}

case_no_other_unwinder_is_loaded() {
    local library
    for library in "$LIBRARY" $(libraries_loaded | sed '/\/libc\.so\|\/libgcc_s\.so/d'); do
        names_in "$library" >names
        ! grep -E '^(_Unwind_|backtrace$)' names || fail "$library defines the above"
    done
}

run_cases "$@"
