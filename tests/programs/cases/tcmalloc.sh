# shellcheck shell=bash
# tcmalloc keeps caches per thread, and has spin locks of its own.

prepare() {
    need_packages libtcmalloc-minimal4
    compile_c allocate
}

check() {
    check_allocator libtcmalloc_minimal.so.4
}
