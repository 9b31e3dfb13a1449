# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# memcached spreads connections over 8 threads, each with an event loop.

prepare() {
    need_packages python3
    cp "$sources/memcached_load.py" .
}

load() {
    client /usr/bin/python3 memcached_load.py "$1" "$server_connections"
}

check() {
    serve memcached load
}
