# shellcheck shell=bash
# Shared by the scripts: installing what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${BUILD_DIR:-$root/build}

build_packages=(build-essential autoconf automake pkg-config check libunwind-dev libzydis-dev
    libpopt-dev libjson-c-dev libdw-dev)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq </dev/null >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" </dev/null >/dev/null
}

# Builds the project in $build. The arguments go to configure, on the first run.
build_project() {
    need_packages "${build_packages[@]}"
    [ -x "$root/configure" ] || (cd "$root" && autoreconf -fi 2>&1 | sed '/installing/d' >&2)
    if [ ! -f "$build/Makefile" ]; then
        say "building in $build"
        mkdir -p "$build"
        (cd "$build" && "$root/configure" --quiet "$@" </dev/null >&2)
    fi
    make -s -C "$build" -j"$(nproc)" V=0 </dev/null >/dev/null
}
