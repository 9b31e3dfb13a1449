#pragma once

#include "../behaviour/harness/harness.h"

/* A positive number from the environment; tests/stress/run --help lists them. */
static inline unsigned setting(const char *name, unsigned fallback)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > INT32_MAX)
        FAIL("%s must be a positive whole number, not '%s'", name, text);
    return value;
}
