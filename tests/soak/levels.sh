# shellcheck shell=bash disable=SC2154 # ./run provides $scratch
# Watching that memory, descriptors and kernel threads stay level while a program works.

samples_per_run=24

# print_sample SESSION: prints the session's private KiB, descriptors and kernel threads.
print_sample() {
    local pid key value descriptors kib=0 fds=0 threads=0
    for pid in $(pgrep --session "$1"); do
        while read -r key value _; do
            case $key in
            RssAnon: | VmPTE:) kib=$((kib + value)) ;;
            Threads:) threads=$((threads + value)) ;;
            esac
        done <<<"$(cat "/proc/$pid/status" 2>/dev/null)"
        descriptors=("/proc/$pid/fd"/*)
        fds=$((fds + ${#descriptors[@]}))
    done
    [ "$threads" -eq 0 ] || echo "$kib $fds $threads"
}

# start_sampling SESSION MILLISECONDS: spreads the samples over that time.
start_sampling() {
    local pause=$(($2 / samples_per_run))
    [ "$pause" -ge 100 ] || pause=100
    for _ in $(seq "$samples_per_run"); do
        sleep "${pause}e-3"
        print_sample "$1"
    done >"$scratch/samples" &
    sampler=$!
}

# Stops the sampling and prints the levels. Fails if one has grown.
#
# The first quarter is warm-up. The median of the last is held against the peak of the second, so
# neither a spike nor the exit matters, while a steady leak shows as a factor of up to 1.75.
judge_levels() {
    kill "$sampler" 2>/dev/null || true
    wait "$sampler" || true
    awk -v least=$((samples_per_run / 2)) '
        function peak(column, from, to,    i, most) {
            for (i = from; i <= to; i++) if (sample[i, column] > most) most = sample[i, column]
            return most + 0
        }
        function median(column, from, to,    i, j, n, sorted) {
            for (i = from; i <= to; i++) {
                for (j = ++n; j > 1 && sorted[j - 1] > sample[i, column]; j--)
                    sorted[j] = sorted[j - 1]
                sorted[j] = sample[i, column]
            }
            return sorted[int((n + 1) / 2)]
        }
        function judge(column, name, slack,    early, late) {
            early = peak(column, int(NR / 4) + 1, int(NR / 2))
            late = median(column, int(NR * 3 / 4) + 1, NR)
            printf "%s%s %d -> %d", (column > 1 ? ", " : ""), name, early, late
            if (late > 1.2 * early + slack) { printf " (grows)"; grown = 1 }
        }
        { for (column = 1; column <= NF; column++) sample[NR, column] = $column }
        END {
            if (NR < least) { print "too short to judge levels"; exit }
            judge(1, "KiB", 4096); judge(2, "descriptors", 16); judge(3, "kernel threads", 16)
            print ""
            exit grown
        }' "$scratch/samples"
}
