# shellcheck shell=bash
# Varnish's workers poll and read blocking sockets, and fetch from a native origin.

prepare() {
    need_packages apache2-utils
}

load() {
    web_load "http://127.0.0.1:$1" 4000
}

check() {
    serve varnish load
}
