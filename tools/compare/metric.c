#include "metric.h"

#include "../common/cli.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* Load generators change the unit with the size: 812us in one run, 1.2ms in the next. */
static const struct {
    const char *suffix;
    double scale;
} units[] = {
    {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3},
    {"k", 1e3},   {"K", 1e3},   {"M", 1e6},   {"G", 1e9},
};

/* glibc knows \s and \w, but would take the equally familiar \d for a plain "d". */
int metric_compile(regex_t *regex, const char *pattern)
{
    char *posix = allocated(calloc(strlen(pattern) + 1, sizeof "[0-9]"));
    char *end = posix;
    int brackets = 0;
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            end = stpcpy(end, brackets ? "0-9" : "[0-9]");
            at++;
            continue;
        }
        if (at[0] == '\\' && at[1] && !brackets)
            *end++ = *at++;
        else if (*at == '[' && (!brackets || at[1] == ':'))
            brackets++;
        else if (*at == ']' && brackets)
            brackets--;
        *end++ = *at;
    }
    int error = regcomp(regex, posix, REG_EXTENDED);
    free(posix);
    return error;
}

static void remove_thousands_commas(char *digits)
{
    char *end = digits + strspn(digits, DIGITS);
    while (*end == ',' && strspn(end + 1, DIGITS) == 3) {
        memmove(end, end + 1, strlen(end));
        end += 3;
    }
}

static double scale_of(const char *suffix)
{
    for (size_t i = 0; i < LENGTH(units); i++)
        if (strncmp(suffix, units[i].suffix, strlen(units[i].suffix)) == 0)
            return units[i].scale;
    return 1;
}

/* The first number in TEXT, or NAN. Digits within a word, as in "p99", are not a number. */
static double first_number(char *text)
{
    char *start = text;
    while ((start = strpbrk(start, DIGITS)) && start > text && isalpha((unsigned char)start[-1]))
        start += strspn(start, DIGITS);
    if (!start)
        return NAN;
    remove_thousands_commas(start);
    if (start > text && start[-1] == '.' && (start - 1 == text || start[-2] != '.'))
        start--;
    if (start > text && start[-1] == '-')
        start--;
    char *suffix;
    double number = strtod(start, &suffix);
    return number * scale_of(suffix);
}

static double figure_in_line(const regex_t *regex, char *line)
{
    regmatch_t matches[2];
    if (regexec(regex, line, LENGTH(matches), matches, 0) != 0)
        return NAN;
    if (matches[1].rm_so < 0)
        return first_number(line + matches[0].rm_so);
    line[matches[1].rm_eo] = '\0';
    return first_number(line + matches[1].rm_so);
}

bool metric_find(const regex_t *regex, FILE *output, double *value)
{
    bool found = false;
    char *line = nullptr;
    for (size_t size = 0; getline(&line, &size, output) > 0;) {
        /* A program that redraws its progress ends those lines with a carriage return. */
        char *rest = line;
        for (char *part; (part = strsep(&rest, "\r\n"));) {
            double figure = figure_in_line(regex, part);
            if (isfinite(figure)) {
                *value = figure;
                found = true;
            }
        }
    }
    free(line);
    return found;
}
