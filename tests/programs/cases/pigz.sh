# shellcheck shell=bash
# pigz compresses on 8 threads, and expands with threads that read, write and check.

prepare() {
    need_packages pigz
    make_text 500000
}

check() {
    subject pigz -p 8 -c text >text.gz
    cksum text.gz
    subject pigz -p 8 -dc text.gz | cmp - text
}
