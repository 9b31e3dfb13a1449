# shellcheck shell=bash
# libgomp spins, and makes its futex calls from its own text.

prepare() {
    compile_c openmp -fopenmp
}

check() {
    subject OMP_NUM_THREADS=8 ./openmp
}
