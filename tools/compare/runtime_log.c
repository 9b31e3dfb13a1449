#include "runtime_log.h"

#include <stdlib.h>
#include <string.h>

const char *const counter_names[COUNTER_COUNT] = {
    [COUNTER_GS] = "gs",
    [COUNTER_MS] = "ms",
    [COUNTER_SWITCHES] = "switches",
    [COUNTER_STEALS] = "steals",
    [COUNTER_HANDOFFS] = "handoffs",
    [COUNTER_PREEMPTIONS] = "preemptions",
    [COUNTER_TRAPS] = "traps",
    [COUNTER_PATCHES] = "patches",
    [COUNTER_PINS] = "pins",
    [COUNTER_POLLS] = "polls",
};

/* What follows PREFIX in TEXT, or nullptr if TEXT starts otherwise. */
static char *after(char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : nullptr;
}

/* Keys that are not known here are skipped: the runtime may gain counters. */
static void add_fields(struct runtime_log *log, char *fields)
{
    for (char *value; (value = strsep(&fields, " "));) {
        const char *key = strsep(&value, "=");
        if (!value)
            continue;
        unsigned long long number = strtoull(value, nullptr, 10);
        if (strcmp(key, "procs") == 0)
            log->procs = (int)number;
        for (int i = 0; i < COUNTER_COUNT; i++)
            if (strcmp(key, counter_names[i]) == 0)
                log->counters[i] += (double)number;
    }
}

static void keep_first(char kept[static LOG_TEXT_SIZE], const char *text)
{
    if (!*kept)
        snprintf(kept, LOG_TEXT_SIZE, "%s", text);
}

static void add_message(struct runtime_log *log, char *message)
{
    char *rest;
    if ((rest = after(message, "started: "))) {
        log->started++;
        add_fields(log, rest);
    } else if ((rest = after(message, "stats: "))) {
        log->finished++;
        add_fields(log, rest);
    } else if ((rest = after(message, "staying native: "))) {
        keep_first(log->native_reason, rest);
    } else {
        keep_first(log->message, message);
    }
}

struct runtime_log runtime_log_parse(FILE *file)
{
    struct runtime_log log = {};
    char *line = nullptr;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *message = after(line, "gmpthread: ");
        if (message)
            add_message(&log, message);
    }
    free(line);
    return log;
}
