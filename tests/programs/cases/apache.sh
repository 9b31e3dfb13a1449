# shellcheck shell=bash
# Apache's worker MPM gives each connection a thread.

prepare() {
    need_packages apache2-utils
}

load() {
    web_load "http://127.0.0.1:$1" 4000
}

check() {
    serve apache load
}
