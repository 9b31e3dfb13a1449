// allocate LIBRARY: waves of threads free each other's blocks. Fails if a block was overwritten, or
// if malloc does not come from LIBRARY.
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WAVES = 5,
    THREADS = 16,
    ROUNDS = 10000,
    SLOTS = 1024,
    MOST_WORDS = 512
};

// Every word of a block holds the block's length in words.
static size_t *_Atomic slots[SLOTS];
static atomic_long blocks_checked;

static void check_and_free(size_t *block)
{
    if (!block)
        return;
    for (size_t i = 1; i < block[0]; i++)
        if (block[i] != block[0])
            errx(1, "a block was overwritten");
    free(block);
    blocks_checked++;
}

static void *swap_blocks(void *number)
{
    unsigned seed = (size_t)number;
    for (int round = 0; round < ROUNDS; round++) {
        size_t words = 1 + rand_r(&seed) % MOST_WORDS;
        size_t *block = malloc(words * sizeof *block);
        if (!block)
            err(1, "malloc");
        for (size_t i = 0; i < words; i++)
            block[i] = words;
        check_and_free(atomic_exchange(&slots[rand_r(&seed) % SLOTS], block));
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    Dl_info owner;
    if (argc != 2)
        errx(2, "usage: allocate LIBRARY");
    if (!dladdr(dlsym(RTLD_DEFAULT, "malloc"), &owner) || !strstr(owner.dli_fname, argv[1]))
        errx(1, "malloc does not come from %s", argv[1]);
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            if (pthread_create(&threads[i], nullptr, swap_blocks, (void *)i) != 0)
                errx(1, "cannot create a thread");
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], nullptr);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        check_and_free(slots[slot]);
    printf("%ld blocks intact\n", blocks_checked);
    return 0;
}
