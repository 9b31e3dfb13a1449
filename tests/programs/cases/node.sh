# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# Node runs workers that share memory, beside libuv's pool and V8's own threads.

prepare() {
    need_packages nodejs
    cp "$sources/workers.js" .
}

check() {
    subject /usr/bin/node workers.js
}
