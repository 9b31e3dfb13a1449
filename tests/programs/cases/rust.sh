# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# Rust's standard library builds its locks and channels on raw futex calls.

prepare() {
    command -v rustc >/dev/null || need_packages rustc
    rustc -O --edition 2021 "$sources/channels.rs"
}

check() {
    subject ./channels
}
