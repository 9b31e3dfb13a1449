/* The input is the value of GMP_PROCS, and of GMP_DEBUG. */
#include "fuzz.h"
#include "os/log.h"
#include "os/options.h"

#include <ctype.h>

static unsigned complaints;

/* The linker sends the log here. Whatever the value holds, a complaint is one plain line. */
void __wrap_os_write_all(int fd, struct span line);
void __wrap_os_write_all(int, struct span line)
{
    assert(span_skip(&line, "gmpthread: GMP_") && line.end[-1] == '\n');
    for (; line.start < line.end - 1; line.start++)
        assert((unsigned char)*line.start >= ' ');
    complaints++;
}

static bool is_blank(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return !*text;
}

static void check_procs(const char *value)
{
    struct options parsed = {};
    char *rest;
    long number = strtol(value, &rest, 10);
    bool is_good = number >= 1 && number <= MAX_PROCS && is_blank(rest);
    complaints = 0;
    options_parse_procs(&parsed, value);
    assert(parsed.procs == (is_good ? (uint64_t)number : 0));
    assert(complaints == (!is_good && !is_blank(value)));
}

static void check_debug(const char *value)
{
    struct options parsed = {};
    options_parse_debug(&parsed, value);
    assert(!parsed.procs && parsed.stats <= 1 && parsed.patch <= 1 && parsed.scheddetail <= 1);
    assert(parsed.schedtrace < NEVER / 2 / MILLISECOND);
    assert(!parsed.log.start || (parsed.log.start > value && parsed.log.start <= parsed.log.end &&
                                 parsed.log.end <= value + strlen(value)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *value = calloc(size + 1, 1);
    assert(value);
    memcpy(value, data, size);
    os_log_init();
    check_procs(value);
    check_debug(value);
    free(value);
    return 0;
}
