# shellcheck shell=bash
# sysbench's threads yield while they hold mutexes.

prepare() {
    need_packages sysbench
}

check() {
    subject sysbench threads --threads=64 --thread-yields=100 --events=2000 --time=0 run |
        grep 'total number of events'
}
