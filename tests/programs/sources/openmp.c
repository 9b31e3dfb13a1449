// OpenMP's loops, barriers, ordered and critical sections, and tasks.
#include <stdio.h>

enum {
    CELLS = 4096,
    STEPS = 200
};

static unsigned diffuse(void)
{
    static unsigned cells[2][CELLS] = {{[CELLS / 2] = 1}};
    unsigned sum = 0;
#pragma omp parallel
    for (int step = 0; step < STEPS; step++) {
        const unsigned *old = cells[step % 2];
#pragma omp for schedule(dynamic, 64)
        for (int i = 1; i < CELLS - 1; i++)
            cells[(step + 1) % 2][i] = old[i - 1] + 3 * old[i] + old[i + 1];
    }
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < CELLS; i++)
        sum += cells[STEPS % 2][i] * i;
    return sum;
}

static unsigned hash_in_order(void)
{
    unsigned hash = 0;
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 0; i < 1000; i++) {
#pragma omp ordered
        hash = hash * 31 + i;
    }
    return hash;
}

static int fibonacci(int n)
{
    int first = 0, second = 0;
    if (n < 2)
        return n;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
    second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

int main(void)
{
    int team = 0;
#pragma omp parallel
    {
#pragma omp critical
        team++;
#pragma omp single
        printf("tasks %d\n", fibonacci(20));
    }
    printf("team %d loops %u ordered %u\n", team, diffuse(), hash_in_order());
    return 0;
}
