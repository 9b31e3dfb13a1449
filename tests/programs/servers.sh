# shellcheck shell=bash
# Starts and stops real servers: unprivileged, on a free loopback port, with settings of their own.
#
#     make_scratch                      # servers then end with the script, whatever happens
#     server_connections=1000
#     start_server varnish "$scratch/v" LD_PRELOAD="$library" GMP_PROCS=2
#     wrk "http://127.0.0.1:${server_port[varnish]}/page"
#     stop_server varnish
#
# apache, varnish and stunnel serve /page (about 1 KB) and /large (2 MB). mariadb has an empty
# database, sbtest, and a user, root, without a password. There are also memcached and redis.
#
# A server is two functions: NAME_configure FOLDER PORT sets $command, and NAME_answers PORT
# succeeds once it is ready.

# shellcheck source=tests/programs/harness.sh
. "$(dirname "${BASH_SOURCE[0]}")/harness.sh"

server_connections=32 # the clients that a server must serve at once
server_lifetime=600   # seconds until a server is ended in any case
server_patience=60    # seconds that starting or stopping may take
# By name. A server's session holds all its processes; its pid is that of the first.
declare -gA server_port server_pid server_session server_folder

# ---- Starting and stopping ----

is_listening() {
    [ -n "$(ss -Hltn "sport = :$1")" ]
}

# Prints a port below the range that the kernel gives to clients.
free_port() {
    local port
    while port=$((20000 + SRANDOM % 12000)) && is_listening "$port"; do :; done
    echo "$port"
}

# await SECONDS COMMAND...: repeats COMMAND until it succeeds.
await() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        [ "$SECONDS" -lt "$deadline" ] || return 1
        sleep 0.1
    done
}

has_ended() {
    ! pgrep --session "${server_session[$1]}" --runstates DRSTt >/dev/null
}

is_ready() {
    is_listening "${server_port[$1]}" && "$1_answers" "${server_port[$1]}" >/dev/null 2>&1
}

is_ready_or_dead() {
    is_ready "$1" || ! kill -0 "${server_session[$1]}" 2>/dev/null
}

# server_failed NAME WHAT
server_failed() {
    say "$1 $2; its last output:"
    tail -n 40 "${server_folder[$1]}/output" >&2
    end_session "${server_session[$1]}"
    return 1
}

# start_server NAME FOLDER [VARIABLE=VALUE...] [WRAPPER...]: returns once the server answers. Its
# files go in FOLDER. The variables and the wrapper, such as taskset, apply to the server alone.
start_server() {
    local name=$1 folder=$2 command port
    need_packages procps iproute2 curl
    ulimit -Sn hard
    mkdir -p "$folder"
    : >"$folder/output"
    hand_over "$folder"
    port=$(free_port)
    "${name}_configure" "$folder" "$port" || return
    start_session timeout --foreground --kill-after=5 "$server_lifetime" \
        env -C "$folder" "${@:3}" "${command[@]}" >>"$folder/output" 2>&1
    server_session[$name]=$!
    server_port[$name]=$port
    server_folder[$name]=$folder
    await "$server_patience" is_ready_or_dead "$name" && is_ready "$name" ||
        server_failed "$name" "did not start" || return
    server_pid[$name]=$(pgrep --parent "${server_session[$name]}")
}

# stop_server NAME: sends SIGTERM. Succeeds if all its processes end, the first with status 0.
stop_server() {
    local status=0
    kill -TERM "${server_pid[$1]}" || server_failed "$1" "had died" || return
    await "$server_patience" has_ended "$1" || server_failed "$1" "did not stop" || return
    wait "${server_session[$1]}" || status=$?
    [ "$status" -eq 0 ] ||
        server_failed "$1" "stopped badly: $(describe_status "$status")" || return
    # A manager process replaces a worker that crashes, and only says so.
    local crashes='exit signal|[Pp]anic|died signal|still did not exit'
    ! grep -qE "$crashes" "${server_folder[$1]}/output" ||
        server_failed "$1" "lost a worker process" || return
    end_session "${server_session[$1]}"
    [[ $1 != @(varnish|stunnel) ]] || stop_server origin
}

# fetch URL: prints the body.
fetch() {
    curl --silent --show-error --fail --insecure --noproxy '*' --max-time 30 "$@"
}

# ---- Apache, with the worker MPM: one process, a thread for each connection ----

apache_configure() {
    local modules=/usr/lib/apache2/modules threads=$((server_connections + 16))
    need_packages apache2-bin
    mkdir -p "$1/site"
    seq 280 >"$1/site/page"
    seq 300000 >"$1/site/large"
    cat >"$1/apache.conf" <<END
LoadModule mpm_worker_module $modules/mod_mpm_worker.so
LoadModule authz_core_module $modules/mod_authz_core.so
ServerName localhost
Listen 127.0.0.1:$2
ListenBacklog 4096
PidFile apache.pid
ErrorLog output
DocumentRoot site
MaxKeepAliveRequests 0
KeepAliveTimeout 60
ServerLimit 1
StartServers 1
ThreadLimit $threads
ThreadsPerChild $threads
MaxRequestWorkers $threads
MinSpareThreads 1
MaxSpareThreads $((2 * threads))
END
    command=(/usr/sbin/apache2 -d "$1" -f apache.conf -DFOREGROUND)
}

apache_answers() {
    fetch "http://127.0.0.1:$1/page"
}

# ---- The origin: a native Apache that stands behind a proxy ----

origin_configure() {
    apache_configure "$@"
}

origin_answers() {
    apache_answers "$@"
}

# ---- Varnish ----

varnish_configure() {
    local threads=$((server_connections + 100))
    need_packages varnish
    start_server origin "$1/origin" || return
    command=(/usr/sbin/varnishd -F -j none -n "$1/state" -T none -s 'malloc,64m' -t 3600
        -a "127.0.0.1:$2" -b "127.0.0.1:${server_port[origin]}" -p listen_depth=4096
        -p thread_pools=1 -p thread_pool_max=$((threads + 5000)) -p thread_pool_min="$threads")
}

varnish_answers() {
    apache_answers "$@"
}

# ---- stunnel ----

stunnel_configure() {
    need_packages stunnel4 openssl
    start_server origin "$1/origin" || return
    "${unprivileged[@]}" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -subj /CN=localhost -keyout "$1/key.pem" -out "$1/certificate.pem" 2>/dev/null
    cat >"$1/stunnel.conf" <<END
foreground = yes
syslog = no
debug = warning
[https]
accept = 127.0.0.1:$2
connect = 127.0.0.1:${server_port[origin]}
cert = certificate.pem
key = key.pem
END
    command=(stunnel4 stunnel.conf)
}

stunnel_answers() {
    fetch "https://127.0.0.1:$1/page"
}

# ---- MariaDB ----

mariadb_configure() {
    local storage=(--no-defaults --datadir="$1/data" --innodb-log-file-size=32M)
    need_packages mariadb-server-core mariadb-client-core
    bounded 120 mariadb-install-db "${storage[@]}" --skip-test-db --skip-name-resolve \
        --auth-root-authentication-method=normal >"$1/output" 2>&1 ||
        { cat "$1/output" >&2 && return 1; }
    echo 'CREATE DATABASE IF NOT EXISTS sbtest;' >"$1/start.sql"
    command=(/usr/sbin/mariadbd "${storage[@]}" --init-file="$1/start.sql" --socket="$1/socket"
        --bind-address=127.0.0.1 --port="$2" --skip-name-resolve --back-log=4096
        --max-connections=$((server_connections + 16)) --max-prepared-stmt-count=1000000
        --innodb-flush-log-at-trx-commit=2)
}

# mariadb_query PORT SQL
mariadb_query() {
    timeout 60 mariadb --no-defaults -h 127.0.0.1 -P "$1" -u root -N -e "$2" sbtest
}

mariadb_answers() {
    mariadb_query "$1" 'SELECT 1'
}

# ---- memcached ----

memcached_configure() {
    need_packages memcached
    command=(memcached --listen=127.0.0.1 --port="$2" --udp-port=0
        --threads="${memcached_threads:-8}" --conn-limit=$((server_connections + 1024))
        --listen-backlog=4096)
}

memcached_answers() {
    local reply
    { printf 'version\r\n' >&0 && read -r -t 10 reply; } <>"/dev/tcp/127.0.0.1/$1" &&
        [[ $reply == VERSION* ]]
}

# ---- Redis ----

redis_configure() {
    need_packages redis-server
    command=(redis-server --bind 127.0.0.1 --port "$2" --dir "$1" --save '' --appendonly yes
        --maxclients $((server_connections + 16)))
}

# redis_query PORT COMMAND...
redis_query() {
    timeout 60 redis-cli -h 127.0.0.1 -p "$@"
}

redis_answers() {
    [ "$(redis_query "$1" ping)" = PONG ]
}
