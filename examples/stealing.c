/* More threads become ready at once than the queue of one P holds. */
#include <pthread.h>

enum {
    THREADS = 400
};

static pthread_barrier_t start;

static void *work(void *unused)
{
    pthread_barrier_wait(&start);
    for (volatile int i = 0; i < 200000; i++)
        continue;
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, nullptr, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], nullptr, work, nullptr);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    return 0;
}
