#include "text.h"

#include "../common/cli.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

static struct label label_of(const char *format, double value, const char *unit)
{
    struct label label;
    snprintf(label.text, sizeof label.text, format, value, unit);
    return label;
}

struct label label_seconds(double seconds, double like)
{
    return like < 1 ? label_of("%.1f %s", seconds * 1e3, "ms") : label_of("%.3f %s", seconds, "s");
}

struct label label_bytes(double bytes)
{
    double mebibytes = bytes / (1024 * 1024);
    return mebibytes < 1024 ? label_of("%.1f %s", mebibytes, "MiB")
                            : label_of("%.2f %s", mebibytes / 1024, "GiB");
}

struct label label_count(double count)
{
    struct label plain = label_of("%.0f%s", count, ""), grouped = {""};
    char *end = grouped.text;
    for (const char *at = plain.text; *at && end + 2 < grouped.text + sizeof grouped.text; at++) {
        *end++ = *at;
        if (*at != '-' && at[1] && strlen(at + 1) % 3 == 0)
            *end++ = ',';
    }
    return grouped;
}

struct label label_figure(double figure)
{
    bool whole = fabs(figure) >= 1e3 && fabs(figure) < 1e15;
    return whole ? label_count(figure) : label_of("%.4g%s", figure, "");
}

/* Writes TEXT, with \xNN for each byte that is not printable or is one of ALSO. */
static void write_escaped(FILE *out, const char *text, const char *also)
{
    for (size_t left = strlen(text); left > 0;) {
        wchar_t character;
        mbstate_t state = {};
        size_t length = mbrtowc(&character, text, left, &state);
        if (length <= left && iswprint(character) && !strchr(also, *text)) {
            fwrite(text, 1, length, out);
        } else {
            fprintf(out, "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= length;
    }
}

char *text_printable(const char *text)
{
    char *printable;
    size_t size;
    FILE *out = allocated(open_memstream(&printable, &size));
    write_escaped(out, text, "");
    fclose(out);
    return printable;
}

static void write_shell_word(FILE *out, const char *word)
{
    char *printable = text_printable(word);
    if (*word && !word[strspn(word, SHELL_SAFE)]) {
        fputs(word, out);
    } else if (strcmp(printable, word) != 0) {
        fputs("$'", out);
        write_escaped(out, word, "\\'");
        fputc('\'', out);
    } else {
        fputc('\'', out);
        for (; *word; word++)
            fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
        fputc('\'', out);
    }
    free(printable);
}

char *text_shell_line(char *const *words)
{
    char *line;
    size_t size;
    FILE *out = allocated(open_memstream(&line, &size));
    for (; *words; words++) {
        write_shell_word(out, *words);
        if (words[1])
            fputc(' ', out);
    }
    fclose(out);
    return line;
}

bool text_is_terminal(FILE *out)
{
    return isatty(fileno(out)) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

static void set_style(FILE *out, enum style style)
{
    if (text_is_terminal(out) && !*(getenv("NO_COLOR") ?: ""))
        fprintf(out, "\033[%dm", style);
}

void text_print(FILE *out, enum style style, const char *format, ...)
{
    set_style(out, style);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    set_style(out, STYLE_PLAIN);
}

void text_print_bar(FILE *out, enum style style, double share, int width, const char *filler)
{
    static const char *const eighths[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = lround(fmin(fmax(share, 0), 1) * width * 8);
    set_style(out, style);
    for (int column = 0; column < width; column++, left -= 8)
        fputs(left <= 0 ? filler : eighths[left < 8 ? left - 1 : 7], out);
    set_style(out, STYLE_PLAIN);
}
