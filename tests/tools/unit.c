#include "unit.h"

#include "../../tools/common/cli.h"

#include <locale.h>
#include <stdlib.h>

enum {
    TIMEOUT_SECONDS = 60,
};

static const struct {
    const char *name;
    test_list *add;
} lists[] = {
    {"findings", findings_tests},     {"metric", metric_tests}, {"runtime_log", runtime_log_tests},
    {"statistics", statistics_tests}, {"text", text_tests},     {"workload", workload_tests},
};

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    Suite *suite = suite_create("tools");
    for (size_t i = 0; i < LENGTH(lists); i++) {
        TCase *tests = tcase_create(lists[i].name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        lists[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    printf("%d passed, %d failed\n", srunner_ntests_run(runner) - failed, failed);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
