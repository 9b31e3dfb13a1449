# shellcheck shell=bash
# xz compresses blocks on 8 threads.

prepare() {
    need_packages xz-utils
    make_text 400000
}

check() {
    subject xz -T8 -1 --block-size=256KiB -c text >text.xz
    cksum text.xz
    xz -T1 -dc text.xz | cmp - text
}
