#include "os/options.h"

#include "os/log.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SPAN_ARGUMENTS(span) (int)min_u64(span_length(span), 80), (span).start

struct options options = {.patch = 1};

static const struct debug_key {
    const char *name;
    size_t offset;
    uint64_t limit;
} debug_keys[] = {
    {"stats", offsetof(struct options, stats), 1},
    {"patch", offsetof(struct options, patch), 1},
    {"shuffle", offsetof(struct options, shuffle), UINT64_MAX},
    {"schedtrace", offsetof(struct options, schedtrace), 86400000},
    {"scheddetail", offsetof(struct options, scheddetail), 1},
};

void options_parse_procs(struct options *into, const char *value)
{
    struct span text = span_trim(span_of(value)), digits = text;
    uint64_t procs;
    span_skip(&digits, "+");
    if (span_number(digits, 10, &procs) && procs >= 1 && procs <= MAX_PROCS)
        into->procs = procs;
    else if (span_length(text))
        os_log("GMP_PROCS must be a number from 1 to %d, not \"%.*s\"; using the default",
               MAX_PROCS, SPAN_ARGUMENTS(text));
}

static void parse_debug_setting(struct options *into, struct span name, struct span value)
{
    if (span_is(name, "log")) {
        into->log = value;
        return;
    }
    for (const struct debug_key *key = debug_keys; key < debug_keys + COUNT_OF(debug_keys); key++) {
        uint64_t number;
        if (!span_is(name, key->name))
            continue;
        if (span_number(value, 10, &number) && number <= key->limit)
            *(uint64_t *)((char *)into + key->offset) = number;
        else
            os_log("GMP_DEBUG: %s must be a number from 0 to %lu, not \"%.*s\"", key->name,
                   key->limit, SPAN_ARGUMENTS(value));
        return;
    }
    os_log("GMP_DEBUG: unknown key \"%.*s\"", SPAN_ARGUMENTS(name));
}

void options_parse_debug(struct options *into, const char *value)
{
    for (struct span rest = span_of(value); span_length(rest);) {
        struct span setting = span_trim(span_cut(&rest, ','));
        if (span_length(setting)) {
            struct span name = span_trim(span_cut(&setting, '='));
            parse_debug_setting(into, name, span_trim(setting));
        }
    }
}

/* Before anything else is parsed, so that complaints about the rest go there too. */
static void open_log(const char *debug)
{
    struct span wanted = {};
    for (struct span rest = span_of(debug); span_length(rest);) {
        struct span setting = span_cut(&rest, ',');
        if (span_is(span_trim(span_cut(&setting, '=')), "log"))
            wanted = span_trim(setting);
    }
    char path[PATH_MAX];
    text_add_span(&TEXT_IN(path), wanted);
    long error = path[0] ? os_log_to_file(path) : 0;
    if (error)
        os_log("GMP_DEBUG: cannot open the log %s: %s", path, strerrordesc_np((int)-error));
}

void options_load(void)
{
    /* secure_getenv, since a privileged program must not write files that its caller names. */
    const char *debug = secure_getenv("GMP_DEBUG"), *procs = secure_getenv("GMP_PROCS");
    os_log_init();
    if (debug) {
        open_log(debug);
        options_parse_debug(&options, debug);
    }
    if (procs)
        options_parse_procs(&options, procs);
    if (options.stats || options.schedtrace)
        os_log_hold_stderr();
}
