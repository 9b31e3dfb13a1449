#include "progress.h"

#include "../common/cli.h"
#include "clock.h"
#include "text.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

constexpr double SECONDS_PER_FRAME = 0.1;
#define CLEAR_TO_END "\033[K"

enum {
    TEXT_COLUMNS = 54, /* all but the bar */
    MAX_BAR_COLUMNS = 40,
    DEFAULT_COLUMNS = 80,
};

static struct {
    bool enabled, visible;
    int total, begun;
    const char *name, *phase;
    double start, run_start, last_frame;
    unsigned frame;
} bar;

void progress_start(int total_runs)
{
    bar.enabled = text_is_terminal(stderr);
    bar.total = total_runs;
    bar.start = clock_seconds();
}

void progress_next_run(const char *name, const char *phase)
{
    bar.begun++;
    bar.name = name;
    bar.phase = phase;
    bar.run_start = clock_seconds();
    progress_tick();
}

static int terminal_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col : DEFAULT_COLUMNS;
}

static void draw_details(double now, int bar_columns)
{
    int done = bar.begun - 1;
    fprintf(stderr, " %-9s %-14s ", bar.phase, bar.name);
    text_print_bar(stderr, STYLE_CYAN, (double)done / bar.total, bar_columns, "░");
    if (done == 0)
        return;
    double expected = (bar.run_start - bar.start) / done * bar.total;
    long left = lround(fmax(0, expected - (now - bar.start)));
    fprintf(stderr, " ETA %ld:%02ld", left / 60, left % 60);
}

void progress_tick(void)
{
    static const char *const spinner[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    double now = clock_seconds();
    if (!bar.enabled || now - bar.last_frame < SECONDS_PER_FRAME)
        return;
    bar.last_frame = now;
    bar.visible = true;
    fprintf(stderr, "\r %s %2d/%d", spinner[bar.frame++ % LENGTH(spinner)], bar.begun, bar.total);
    /* A line that wraps cannot be redrawn in place. */
    int room = terminal_columns() - TEXT_COLUMNS;
    if (room > 0)
        draw_details(now, room < MAX_BAR_COLUMNS ? room : MAX_BAR_COLUMNS);
    fputs(CLEAR_TO_END, stderr);
    fflush(stderr);
}

void progress_clear(void)
{
    if (bar.visible)
        fputs("\r" CLEAR_TO_END, stderr);
    fflush(stderr);
    bar.visible = false;
}
