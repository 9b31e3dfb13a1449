# shellcheck shell=bash
# The Boehm collector stops every thread with a signal and scans its stack and registers.

prepare() {
    need_packages libgc-dev
    compile_c collect -lgc
}

check() {
    subject GC_MARKERS=4 ./collect
}
