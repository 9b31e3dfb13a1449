# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with ./run
# The suite of glibc's own thread tests, from Debian's glibc-source.

glibc_install() {
    need_packages glibc-source build-essential xz-utils
}

glibc_version() {
    dpkg-query -W glibc-source libc6
    cc --version
    cat "$here"/glibc{.mk,-private.h}
    declare -f glibc_prepare
}

# glibc_prepare FOLDER: builds the tests there and prints their names.
glibc_prepare() {
    local source=$1/source header
    local make=(make -C "$source/nptl" -f "$here/glibc.mk" --no-print-directory objpfx="$1/bin/")
    mkdir -p "$source/headers" "$1/bin"
    tar -xf /usr/src/glibc/glibc-*.tar.xz -C "$source" --strip-components=1 --no-same-owner
    : >"$source/Makeconfig"
    : >"$source/Rules"
    # Only these of glibc's internal headers can stand alone.
    cp "$here/glibc-private.h" "$source/headers"
    cp "$source"/include/{array_length,intprops,libc-diag,libc-pointer-arith}.h \
        "$source"/include/{dso_handle,scratch_buffer,allocate_once}.h \
        "$source"/sysdeps/{generic/tst-stack-align,x86_64/stackinfo}.h "$source/headers"
    for header in config pthreadP pthreaddef atomic shlib-compat internal-signals; do
        printf '#include <%s.h>\n' pthread stdint >"$source/headers/$header.h"
    done
    MAKEFLAGS='' "${make[@]}" -k -j"$(nproc)" >"$1/build.log" 2>&1 || true
    MAKEFLAGS='' "${make[@]}" names
}

# glibc_command FOLDER TEST: sets $command.
glibc_command() {
    # The tests' own time limits assume an idle machine.
    command=(env TIMEOUTFACTOR=4 sh "$1/bin/$2.run")
}

# glibc_skipped_itself OUTPUT: never with status 0; an unsupported test exits with 77.
glibc_skipped_itself() {
    false
}
