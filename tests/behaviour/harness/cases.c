/* The main function of every test program, and the ways in which a case ends. */
#include "harness.h"

#include <stdarg.h>

enum {
    MAX_CASES = 64,
    EXIT_USAGE = 2,
    EXIT_SKIP = 77
};

static struct {
    const char *name;
    CaseKind kind;
    Body *body;
} cases[MAX_CASES];
static int case_count;
static char **command_line;
static const char *_Atomic current_row;

void add_case(const char *name, CaseKind kind, Body *body)
{
    CHECK(case_count < MAX_CASES);
    cases[case_count].name = name;
    cases[case_count].kind = kind;
    cases[case_count++].body = body;
}

void now_checking(const char *row)
{
    current_row = row;
}

/* Uses no FILE and no exit handlers: the thread that failed may be in a handler or a child. */
void fail_at(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    const char *row = current_row;
    dprintf(STDOUT_FILENO, "%s:%d: %s%s%s\n", basename(file), line, row ? row : "", row ? ": " : "",
            message);
    _exit(EXIT_FAILURE);
}

void skip(const char *reason)
{
    dprintf(STDOUT_FILENO, "%s\n", reason);
    _exit(EXIT_SKIP);
}

void skip_unless_root(void)
{
    if (geteuid() != 0)
        skip("needs root");
}

void restart_case(void)
{
    OK(setenv("BEHAVIOUR_RESTARTED", "1", true));
    execv("/proc/self/exe", command_line);
    FAIL("exec: %s", strerror(errno));
}

void restart_case_without_library(void)
{
    OK(unsetenv("LD_PRELOAD"));
    OK(unsetenv("GMP_PROCS"));
    restart_case();
}

bool was_restarted(void)
{
    return getenv("BEHAVIOUR_RESTARTED");
}

int main(int argc, char **argv)
{
    command_line = argv;
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < case_count; i++)
            printf("%s %s\n", cases[i].name, cases[i].kind == STAYS_NATIVE ? "declines" : "starts");
        return EXIT_SUCCESS;
    }
    for (int i = 0; argc == 2 && i < case_count; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        if (cases[i].kind == WARM)
            in_thread(do_nothing);
        cases[i].body();
        puts("ok");
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s --list | CASE\n", argv[0]);
    return EXIT_USAGE;
}
