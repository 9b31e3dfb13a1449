# shellcheck shell=bash
# stress-ng's thread, mutex, semaphore and futex stressors, with their own verification on. They
# run together because the futex stressor makes processes, not threads. The semaphore stressor
# always lasts until the timeout.

prepare() {
    need_packages stress-ng
}

check() {
    subject stress-ng --verify --metrics-brief --yaml report --timeout 4 \
        --pthread 1 --pthread-max 64 --pthread-ops 1000 --mutex 1 --mutex-ops 2000 \
        --sem 1 --futex 1 --futex-ops 2000 >&2
    awk '/ stressor:/ { name = $NF } / bogo-ops:/ { print name, ($NF > 0 ? "ran" : "stalled") }' \
        report | sort
}
