#include "os/text.h"

#include <stdckdint.h>

struct span span_of(const char *string)
{
    struct span span = {string, string};
    while (*span.end)
        span.end++;
    return span;
}

static bool is_space(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

struct span span_trim(struct span span)
{
    while (span.start < span.end && is_space(*span.start))
        span.start++;
    while (span.start < span.end && is_space(span.end[-1]))
        span.end--;
    return span;
}

struct span span_cut(struct span *span, char separator)
{
    struct span head = {span->start, span->start};
    while (head.end < span->end && *head.end != separator)
        head.end++;
    span->start = head.end + (head.end < span->end);
    return head;
}

bool span_skip(struct span *span, const char *prefix)
{
    const char *at = span->start;
    for (; *prefix; at++, prefix++)
        if (at == span->end || *at != *prefix)
            return false;
    span->start = at;
    return true;
}

bool span_is(struct span span, const char *string)
{
    return span_skip(&span, string) && span.start == span.end;
}

bool span_number(struct span span, unsigned base, uint64_t *number)
{
    *number = 0;
    for (const char *at = span.start; at < span.end; at++) {
        unsigned digit = *at >= 'a' ? *at - 'a' + 10U : *at > '9' ? base : (unsigned)(*at - '0');
        if (digit >= base || ckd_mul(number, *number, base) || ckd_add(number, *number, digit))
            return false;
    }
    return span.start < span.end;
}

static void add_character(struct text *text, char character)
{
    if (text->length + 1 < text->capacity)
        text->start[text->length++] = character;
    text->start[text->length] = '\0';
}

void text_add_span(struct text *text, struct span span)
{
    text->start[text->length] = '\0';
    for (; span.start < span.end; span.start++)
        add_character(text, *span.start);
}

static void add_printable(struct text *text, const char *string, size_t limit)
{
    for (; limit && *string; limit--, string++)
        add_character(text, (unsigned char)*string < ' ' ? '?' : *string);
}

static void add_number(struct text *text, uint64_t number, unsigned base)
{
    if (number >= base)
        add_number(text, number / base, base);
    add_character(text, "0123456789abcdef"[number % base]);
}

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    text->start[text->length] = '\0';
    for (struct span rest = span_of(format); rest.start < rest.end;) {
        if (span_skip(&rest, "%s")) {
            add_printable(text, va_arg(arguments, const char *), SIZE_MAX);
        } else if (span_skip(&rest, "%.*s")) {
            size_t limit = (size_t)va_arg(arguments, int);
            add_printable(text, va_arg(arguments, const char *), limit);
        } else if (span_skip(&rest, "%d")) {
            int64_t number = va_arg(arguments, int);
            if (number < 0)
                add_character(text, '-');
            add_number(text, (uint64_t)(number < 0 ? -number : number), 10);
        } else if (span_skip(&rest, "%lu") || span_skip(&rest, "%lx")) {
            add_number(text, va_arg(arguments, unsigned long), rest.start[-1] == 'x' ? 16 : 10);
        } else {
            add_character(text, *rest.start++);
        }
    }
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}
