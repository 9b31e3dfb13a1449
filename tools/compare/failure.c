#include "failure.h"

#include "progress.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    TAIL_BYTES = 2000,
    TAIL_LINES = 10,
};

struct label failure_describe_status(int status)
{
    struct label label;
    if (WIFEXITED(status))
        snprintf(label.text, sizeof label.text, "exited with status %d", WEXITSTATUS(status));
    else if (WIFSTOPPED(status))
        snprintf(label.text, sizeof label.text, "stopped to use the terminal");
    else
        snprintf(label.text, sizeof label.text, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    return label;
}

/* Tells whether there was anything to show. */
static bool show_tail(FILE *stream, const char *name)
{
    char tail[TAIL_BYTES + 1] = "";
    if (fseek(stream, -TAIL_BYTES, SEEK_END) != 0 && fseek(stream, 0, SEEK_SET) != 0)
        return false;
    size_t length = fread(tail, 1, TAIL_BYTES, stream);
    if (length == 0 || strlen(tail) < length)
        return false;
    char *start = tail + length - 1;
    for (int lines = 0; start > tail && (start[-1] != '\n' || ++lines < TAIL_LINES);)
        start--;
    fprintf(stderr, "Its %s ended with:\n", name);
    for (char *line; (line = strsep(&start, "\n")) && (start || *line);) {
        char *printable = text_printable(line);
        fprintf(stderr, "  | %s\n", printable);
        free(printable);
    }
    return true;
}

void failure_exit(const struct side *side, struct job *job, const char *format, ...)
{
    job_stop_all();
    progress_clear();
    fprintf(stderr, "%s: %s run: ", program_invocation_short_name, side->name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    if (!show_tail(job_stream(job, STREAM_ERROR), "standard error"))
        show_tail(job_stream(job, STREAM_OUTPUT), "standard output");
    exit(EXIT_FAILURE);
}
