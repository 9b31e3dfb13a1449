/* GMP_PROCS and GMP_DEBUG: what they set, and what is said of a bad value. */
#include "os/options.h"
#include "os/log.h"
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct options parsed = {.patch = 1};

/* Returns what was written to standard error meanwhile. */
static const char *parse(void (*parser)(struct options *, const char *), const char *value)
{
    static char log[1024];
    int capture = memfd_create("log", 0), original = dup(STDERR_FILENO);
    ck_assert(capture >= 0 && original >= 0);
    dup2(capture, STDERR_FILENO);
    os_log_init();
    parser(&parsed, value);
    dup2(original, STDERR_FILENO);
    ck_assert_int_ge(pread(capture, log, sizeof log - 1, 0), 0);
    return log;
}

static void expect_one_line(const char *log, const char *variable, const char *detail)
{
    ck_assert_msg(strstr(log, variable) && strstr(log, detail), "the log says: %s", log);
    ck_assert_ptr_eq(strchr(log, '\n'), log + strlen(log) - 1);
}

static const struct {
    const char *value;
    uint64_t procs;
} good_procs[] = {{"1", 1},     {"1024", 1024}, {"+8", 8}, {"010", 10},
                  {" 4 \r", 4}, {"", 0},        {" ", 0}};

TEST_EACH(a_good_or_empty_gmp_procs_is_taken_in_silence, COUNT_OF(good_procs))
{
    ck_assert_str_eq(parse(options_parse_procs, good_procs[_i].value), "");
    ck_assert_uint_eq(parsed.procs, good_procs[_i].procs);
}

static const char *const bad_procs[] = {"0",   "-1",  "many", "1025", "2.5",
                                        "1 2", "0x4", "+",    "1\n2", "18446744073709551617"};

TEST_EACH(a_bad_gmp_procs_gets_one_line_and_the_default, COUNT_OF(bad_procs))
{
    expect_one_line(parse(options_parse_procs, bad_procs[_i]), "GMP_PROCS", "1024");
    ck_assert_uint_eq(parsed.procs, 0);
}

TEST(every_debug_key_is_read_and_the_last_value_wins)
{
    ck_assert_str_eq(parse(options_parse_debug, "stats=0, patch = 0,,shuffle=18446744073709551615,"
                                                "schedtrace=250,scheddetail=1,log=/a b=c,stats=1"),
                     "");
    ck_assert(parsed.stats == 1 && parsed.patch == 0 && parsed.shuffle == UINT64_MAX);
    ck_assert(parsed.schedtrace == 250 && parsed.scheddetail == 1);
    ck_assert(span_is(parsed.log, "/a b=c"));
}

static const struct {
    const char *value, *named;
} bad_debug[] = {{"colour=1,stats=1", "\"colour\""}, {"stat=1,stats=1", "\"stat\""},
                 {"patch=2,stats=1", "patch"},       {"patch,stats=1", "patch"},
                 {"shuffle=-1,stats=1", "shuffle"},  {"stats=1,stats=yes", "\"yes\""}};

TEST_EACH(a_bad_debug_setting_is_named_and_changes_nothing, COUNT_OF(bad_debug))
{
    expect_one_line(parse(options_parse_debug, bad_debug[_i].value), "GMP_DEBUG",
                    bad_debug[_i].named);
    ck_assert(parsed.stats == 1 && parsed.patch == 1 && parsed.shuffle == 0);
}
