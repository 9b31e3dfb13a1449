#include "unit.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_SEEDS = 4,
    TIMEOUT_SECONDS = 60
};

static Suite *suite;
static uint64_t random_state;

/* A file's tests register one after another, and make one test case. */
void unit_register(const TTest *test, int runs)
{
    static TCase *test_case;
    static const char *file = "";
    if (!suite)
        suite = suite_create("gmpthread");
    if (strcmp(file, test->file) != 0) {
        file = test->file;
        test_case = tcase_create(basename(file));
        tcase_set_timeout(test_case, TIMEOUT_SECONDS);
        suite_add_tcase(suite, test_case);
    }
    tcase_add_loop_test(test_case, test, 0, runs);
}

int unit_seed_count(void)
{
    const char *text = getenv("UNIT_SEEDS");
    int count = text ? strtol(text, nullptr, 10) : 0;
    return count > 0 ? count : DEFAULT_SEEDS;
}

void seed_random(int seed)
{
    random_state = (seed + UINT64_C(1)) * 0x9e3779b97f4a7c15;
}

uint32_t random_below(uint32_t limit)
{
    return random_next(&random_state) % limit;
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, nullptr, body, argument) == 0);
    return thread;
}

void join_thread(pthread_t thread)
{
    REQUIRE(pthread_join(thread, nullptr) == 0);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
