/* Numbers and users' text, made fit to show. */
#pragma once

#include <stdio.h>

/* Returned by value, so that several can be the arguments of one printf. */
struct label {
    char text[64];
};

/* SECONDS in the unit that suits LIKE, so that the figures on a line share a unit. */
struct label label_seconds(double seconds, double like);
struct label label_bytes(double bytes);
/* A whole number with its thousands grouped. */
struct label label_count(double count);
/* A figure of unknown size and unit. */
struct label label_figure(double figure);

/* A copy of TEXT with control characters and invalid UTF-8 as \xNN. The caller frees it. */
char *text_printable(const char *text);

/* WORDS as one printable line that a shell splits into the same words. The caller frees it. */
char *text_shell_line(char *const *words);

enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_RED = 31,
    STYLE_GREEN = 32,
    STYLE_YELLOW = 33,
    STYLE_CYAN = 36,
};

/* Whether OUT is a terminal that understands escape sequences. */
bool text_is_terminal(FILE *out);

/* Prints in STYLE if OUT is a terminal and the user has not set NO_COLOR, else plainly. */
[[gnu::format(printf, 3, 4)]] void text_print(FILE *out, enum style style, const char *format, ...);

/* Draws a bar that fills SHARE (0 to 1) of WIDTH columns, and pads it with FILLER. */
void text_print_bar(FILE *out, enum style style, double share, int width, const char *filler);
