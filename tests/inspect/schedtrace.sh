# shellcheck shell=bash disable=SC2154 # common.sh sets $programs

sched_line='^SCHED [0-9]+ms: gomaxprocs=3 idleprocs=[0-3] threads=[0-9]+ spinningthreads=[0-9]+'
sched_line+=' needspinning=[01] idlethreads=[0-9]+ runqueue=[0-9]+'

test_schedtrace_is_silent_when_off() {
    expect 0 gmprun "$programs/turns"
    equals out 1A2B3C4D5E
    equals err ''
}

test_schedtrace_repeats_gos_line_while_the_program_idles() {
    GMP_DEBUG=schedtrace=10,log=log start gmprun -p 3 "$programs/subject" stuck
    eventually awk '/idleprocs=3 .* runqueue=0 \[0 0 0\]/ { n++ } END { exit n < 3 }' log
    finish
    grep -v '^gmpthread: started' log >lines
    ! grep -vE "$sched_line \[[0-9]+ [0-9]+ [0-9]+\]$" lines || fail 'those lines are malformed'
    awk 'NR > 1 && $2 - last < 10 { exit 1 } { last = $2 + 0 }' lines ||
        fail 'lines came sooner than the period'
}

test_schedtrace_counts_waiting_gs() {
    GMP_DEBUG=schedtrace=1 expect 0 gmprun -p 1 "$programs/stealing"
    contains err 'idleprocs=0 .* runqueue=[1-9][0-9]+ \[[1-9][0-9]+\]$'
}

test_scheddetail_lists_every_p_m_and_g() {
    GMP_DEBUG=schedtrace=20,scheddetail=1,log=log start gmprun -p 3 "$programs/subject" stuck
    eventually grep -qaE '^  G20: status=waiting\(condvar\) .* name=idler$' log
    eventually grep -qaE '^  G1: status=waiting\(mutex\) tid=[0-9]+ m=-1 .* name=left$' log
    finish
    contains log "$sched_line$"
    contains log '^  P2: status=(idle|running) schedtick=[0-9]+ m=-?[0-9]+ runqsize=[0-9]+'
    contains log "^  M0: tid=$pid p=-1 curg=-1 spinning=false lockedg=-1$"
    contains log "^  G0: status=[a-z]+\(.*\) tid=$pid "
}

test_shuffle_keeps_what_the_program_orders() {
    GMP_DEBUG=shuffle=7 expect 0 gmprun -p 2 --stats "$programs/turns"
    equals out 1A2B3C4D5E
    contains err 'stats: .* gs=3 '
}
