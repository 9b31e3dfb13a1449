/* One thread waits in the kernel for a child process, while another goes on working. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_bool done;

static void *work(void *unused)
{
    while (!done)
        continue;
    return unused;
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, nullptr, work, nullptr);
    int status = system("sleep 0.1");
    done = 1;
    pthread_join(worker, nullptr);
    return status != 0;
}
