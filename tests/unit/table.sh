#!/usr/bin/env bash
# Every system call in the kernel's headers has a row in the table.
set -euo pipefail
table=$(dirname "$0")/../../src/sys/table.c

mapfile -t calls < <("${CC:-cc}" -E -dM -include asm/unistd.h - </dev/null |
    sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/\1/p')
missing=0
for call in "${calls[@]}"; do
    grep -qE "\[(SYS|NR)_$call\]" "$table" || { echo "no row for $call" && missing=$((missing + 1)); }
done
echo "$((${#calls[@]} - missing)) passed, $missing failed"
[ "${#calls[@]}" -gt 300 ] && [ "$missing" -eq 0 ]
