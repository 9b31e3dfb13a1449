// Threads build lists that only their own stacks and registers point to, while the collector runs.
// A root that it misses shows as a wrong sum.
#define GC_THREADS
#include <gc.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    THREADS = 8,
    ROUNDS = 60,
    LENGTH = 10000
};

struct node {
    struct node *next;
    long value;
};

static void *build_lists(void *result)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct node *list = nullptr;
        for (int i = 0; i < LENGTH; i++) {
            struct node *node = GC_MALLOC(sizeof *node);
            *node = (struct node){list, i + round};
            list = node;
        }
        // Some collections must find this thread blocked.
        usleep(500);
        for (; list; list = list->next)
            *(long *)result += list->value;
    }
    return nullptr;
}

int main(void)
{
    pthread_t threads[THREADS];
    long sums[THREADS] = {};
    GC_INIT();
    GC_word collections_before = GC_get_gc_no();
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], nullptr, build_lists, &sums[i]) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], nullptr);
        printf("sum %ld\n", sums[i]);
    }
    return GC_get_gc_no() > collections_before ? 0 : 1;
}
