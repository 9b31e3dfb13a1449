# shellcheck shell=bash
# sort merges on a tree of 8 threads. Each level of the tree needs 128 Ki lines.

prepare() {
    make_text 600000
}

check() {
    subject sort --parallel=8 --buffer-size=256M text | cksum
}
