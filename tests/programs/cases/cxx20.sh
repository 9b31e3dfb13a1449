# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# C++20's barriers, latches, atomic waits and stop tokens, and exceptions across threads.

prepare() {
    need_packages build-essential
    c++ -std=c++23 -O2 -pthread -o primitives "$sources/primitives.cpp"
}

check() {
    subject ./primitives
}
