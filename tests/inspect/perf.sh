# shellcheck shell=bash disable=SC2154 # common.sh sets $programs

test_perf_attributes_time_to_the_programs_functions() {
    expect 0 perf record -N -e cpu-clock:u -F 999 -g -o samples -- \
        gmprun -p 1 --stats "$programs/subject" compute
    contains err 'stats: .* gs=2 '
    expect 0 perf report -i samples --stdio --no-children --sort symbol -g none
    grep -m1 '%' out >hottest
    contains hottest compute_inner
    expect 0 perf script -i samples -F ip,sym
    spans out 'compute_inner\n.* compute_outer\n.* run_pair\n.* scene_compute\n'
    spans out 'compute_inner\n.* compute_outer\n(?!.* run_pair\n)'
}

skip_unless perf perf record -N -e cpu-clock:u -g -o - true
