# shellcheck shell=bash
# The JVM's own use of threads and signals: safepoints under each kind of collector, faults that
# become exceptions, a thread dump on SIGQUIT and shutdown hooks on SIGTERM.

prepare() {
    need_packages procps
    compile_java Machinery
}

check() {
    local collector
    for collector in G1 Parallel Serial; do
        # shellcheck disable=SC2094 # it waits for its own thread dump
        expected_status=143 subject java -XX:-UsePerfData -Xmx96m "-XX:+Use${collector}GC" \
            Machinery output >output
        grep -E '^(result:|"sleeper")' output | sed 's/ #.*//'
    done
}
