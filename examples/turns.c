/* Two threads print digits and letters in turn. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t turn[2];

static void *print(void *argument)
{
    long me = (long)argument;
    for (const char *next = me ? "ABCDE" : "12345"; *next; next++) {
        sem_wait(&turn[me]);
        putchar(*next);
        usleep(10000);
        sem_post(&turn[!me]);
    }
    return nullptr;
}

int main(void)
{
    pthread_t digits, letters;
    sem_init(&turn[0], 0, 1);
    sem_init(&turn[1], 0, 0);
    pthread_create(&digits, nullptr, print, (void *)0);
    pthread_create(&letters, nullptr, print, (void *)1);
    pthread_join(digits, nullptr);
    pthread_join(letters, nullptr);
    putchar('\n');
    return 0;
}
