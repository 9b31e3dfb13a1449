# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# CPython's threads share the interpreter lock, queues, sockets and child processes.

prepare() {
    need_packages python3
    cp "$sources/threads.py" .
}

check() {
    subject /usr/bin/python3 threads.py
}
