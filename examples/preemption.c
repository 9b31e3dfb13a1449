/* Two endless loops make no call at all, and yet main gets to run. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *loop(void *unused)
{
    for (;;)
        continue;
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, nullptr, loop, nullptr);
    pthread_create(&thread, nullptr, loop, nullptr);
    usleep(100000);
    puts("main ran again");
    return 0;
}
