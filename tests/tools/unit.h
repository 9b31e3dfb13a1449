#pragma once

#include <check.h>
#include <stdio.h>
#include <string.h>

/* Each adds the tests of one file. */
typedef void test_list(TCase *tests);
test_list findings_tests, metric_tests, runtime_log_tests, statistics_tests, text_tests,
    workload_tests;

static inline FILE *open_text(const char *text)
{
    return fmemopen((void *)text, strlen(text), "r");
}
