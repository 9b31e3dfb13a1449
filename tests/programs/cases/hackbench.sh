# shellcheck shell=bash
# hackbench's threads pass messages over sockets and pipes. A receiver ends only with them all.

prepare() {
    need_packages rt-tests
}

check() {
    subject hackbench -T -g 4 -l 100 | sed 's/^Time: .*/finished/'
    subject hackbench -T -g 4 -l 100 --pipe | sed 's/^Time: .*/finished/'
}
