/* What all unit tests share. Check runs each in a process of its own, so the runtime's state is
 * fresh every time. */
#pragma once

#include "os/lock.h"

#include <check.h>
#include <pthread.h>

void unit_register(const TTest *test, int runs);

/* A test that runs once for each value of _i below `runs`. */
#define TEST_EACH(name, runs)                              \
    static const TTest *name;                              \
    [[gnu::constructor]] static void register_##name(void) \
    {                                                      \
        unit_register(name, runs);                         \
    }                                                      \
    START_TEST(name)
#define TEST(name) TEST_EACH(name, 1)

/* A test of random steps, which begins with seed_random(_i). UNIT_SEEDS=N runs it with N seeds. */
#define PROPERTY(name) TEST_EACH(name, unit_seed_count())
int unit_seed_count(void);
void seed_random(int seed);
uint32_t random_below(uint32_t limit);

/* ck_assert for inner loops: that one makes a system call each time it passes. */
#define REQUIRE(condition) (likely(condition) ? (void)0 : ck_abort_msg("%s", #condition))

/* If the condition never holds, the test's timeout fails it. */
#define AWAIT(condition)                              \
    for (unsigned round_ = 0; !(condition); round_++) \
    os_back_off(round_)

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);
