# shellcheck shell=bash
# jemalloc keeps caches per thread, and can start threads of its own while it is being loaded.

prepare() {
    need_packages libjemalloc2
    compile_c allocate
}

check() {
    check_allocator libjemalloc.so.2 MALLOC_CONF=background_thread:true
}
