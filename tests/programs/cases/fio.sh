# shellcheck shell=bash
# fio's threads write files at random, flush them, and verify what they read back.

prepare() {
    need_packages fio
}

check() {
    # Fields 5, 6 and 47 of a terse report are the error, the KiB read and the KiB written.
    subject fio --thread --name=verify --numjobs=8 --size=2m --bs=4k --rw=randwrite --fsync=128 \
        --ioengine=psync --verify=crc32c --verify_state_save=0 --unlink=1 --output-format=terse |
        cut -d ';' -f 5,6,47
}
