# shellcheck shell=bash
# zstd compresses on a pool of 8 threads.

prepare() {
    need_packages zstd
    make_text 1000000
}

check() {
    subject zstd -T8 -5 -B1M -c text >text.zst
    cksum text.zst
    zstd -dc text.zst | cmp - text
}
