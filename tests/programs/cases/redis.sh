# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# Redis forks for a background save under load, while its helper threads flush and free.

prepare() {
    need_packages redis-tools
}

has_saved() {
    [[ $(redis_query "$1" info persistence) == *rdb_bgsave_in_progress:0* ]]
}

# benchmark PORT COMMAND...
benchmark() {
    client redis-benchmark -h 127.0.0.1 -p "$1" -q -c "$server_connections" -n 20000 "${@:2}" >&2
}

load() {
    benchmark "$1" lpush list element
    benchmark "$1" incr counter &
    redis_query "$1" bgsave
    wait $!
    await "$server_patience" has_saved "$1"
    redis_query "$1" info persistence | grep rdb_last_bgsave_status
    redis-check-rdb server/dump.rdb | grep -o 'RDB looks OK'
    redis_query "$1" get counter
    redis_query "$1" llen list
    redis_query "$1" flushall async
}

check() {
    serve redis load
}
