/* Strings, without libc: its versions use vector registers, locks and the locale. */
#pragma once

#include "base.h"

#include <stdarg.h>

/* Characters that belong to someone else. */
struct span {
    const char *start, *end;
};

struct span span_of(const char *string);
static inline size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}
struct span span_trim(struct span span);
/* Removes and returns what stands before the first separator, which is dropped. */
struct span span_cut(struct span *span, char separator);
/* Removes the prefix if it is there. */
bool span_skip(struct span *span, const char *prefix);
bool span_is(struct span span, const char *string);
/* Digits only. False if there are none, or the number overflows. */
bool span_number(struct span span, unsigned base, uint64_t *number);

/* A bounded buffer that is always terminated. What does not fit is dropped. */
struct text {
    char *start;
    size_t length, capacity;
};
#define TEXT_IN(array) ((struct text){array, 0, sizeof(array)})

/* Knows %s, %.*s, %d, %lu and %lx. Control characters in a string become '?'. */
[[gnu::format(printf, 2, 3)]] void text_add(struct text *text, const char *format, ...);
void text_add_list(struct text *text, const char *format, va_list arguments);
/* Adds the characters as they are. */
void text_add_span(struct text *text, struct span span);
