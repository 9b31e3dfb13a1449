# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# MariaDB gives each connection a thread; they contend for the rows of one small table.

prepare() {
    need_packages sysbench
}

# transact PORT WORKLOAD ACTION
transact() {
    client sysbench "$2" --mysql-host=127.0.0.1 --mysql-port="$1" --mysql-user=root --time=0 \
        --table-size=5000 --rand-type=uniform --threads="$server_connections" --events=1000 "$3"
}

load() {
    local sum='SELECT SUM(k) FROM sbtest1' before
    transact "$1" oltp_read_write prepare >&2
    transact "$1" oltp_read_write run | grep 'total number of events'
    before=$(mariadb_query "$1" "$sum")
    transact "$1" oltp_update_index run >&2
    echo "increments: $(($(mariadb_query "$1" "$sum") - before))"
    mariadb_query "$1" 'SELECT COUNT(*) FROM sbtest1; CHECK TABLE sbtest1'
}

check() {
    serve mariadb load
}
