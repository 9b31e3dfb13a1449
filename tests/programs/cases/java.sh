# shellcheck shell=bash
# A ring of 200 Java threads and blocking queues, then monitors and the fork-join pool.

prepare() {
    compile_java Ring
}

check() {
    subject java -XX:-UsePerfData Ring
}
