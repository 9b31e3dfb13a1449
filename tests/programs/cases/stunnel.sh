# shellcheck shell=bash
# stunnel makes a thread for each TLS connection, and relays it to a native origin.

prepare() {
    need_packages apache2-utils
}

load() {
    web_load "https://127.0.0.1:$1" 2000
}

check() {
    serve stunnel load
}
