/* Spans and bounded text, against libc. */
#include "os/text.h"
#include "unit.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fill_randomly(char *string, size_t size, const char *alphabet)
{
    size_t length = random_below(size);
    for (size_t i = 0; i < length; i++)
        string[i] = alphabet[random_below(strlen(alphabet))];
    string[length] = '\0';
}

static uint64_t random_magnitude(void)
{
    return ((uint64_t)random_below(UINT32_MAX) << 32 | random_below(UINT32_MAX)) >>
           random_below(64);
}

PROPERTY(text_is_formatted_and_cut_short_as_by_snprintf)
{
    seed_random(_i);
    for (int step = 0; step < 2000; step++) {
        char word[12], ours[96], theirs[sizeof ours];
        struct text text = {ours, 0, 1 + random_below(sizeof ours)};
        int small = step ? (int)random_magnitude() : INT_MIN, limit = (int)random_below(14);
        unsigned long large = step ? random_magnitude() : ULONG_MAX;
        fill_randomly(word, sizeof word, "ab %d\xc3");
        text_add(&text, "%s=%d, ", word, small);
        text_add(&text, "%lu %lx[%.*s]", large, large, limit, word);
        int whole = snprintf(theirs, text.capacity, "%s=%d, %lu %lx[%.*s]", word, small, large,
                             large, limit, word);
        REQUIRE(strcmp(ours, theirs) == 0 && text.length == min_u64(whole, text.capacity - 1));
    }
}

TEST(a_formatted_string_cannot_start_a_line_or_an_escape_sequence)
{
    char buffer[16];
    text_add(&TEXT_IN(buffer), "%s\n", "a\nb\033");
    ck_assert_str_eq(buffer, "a?b?\n");
    text_add_span(&TEXT_IN(buffer), span_of("a\nb"));
    ck_assert_str_eq(buffer, "a\nb");
}

PROPERTY(numbers_are_read_as_by_strtoull_but_from_digits_only)
{
    static const unsigned bases[] = {8, 10, 16};
    seed_random(_i);
    for (int step = 0; step < 10000; step++) {
        char string[25], digits[] = "0123456789abcdef";
        unsigned base = bases[random_below(COUNT_OF(bases))];
        digits[base] = '\0';
        fill_randomly(string, sizeof string, step % 4 ? digits : "0179af:/ -G`g\xff");
        errno = 0;
        uint64_t ours, theirs = strtoull(string, nullptr, (int)base);
        bool valid = string[0] && !string[strspn(string, digits)] && !errno;
        REQUIRE(span_number(span_of(string), base, &ours) == valid);
        REQUIRE(!valid || ours == theirs);
    }
}

PROPERTY(spans_are_cut_as_by_strsep)
{
    seed_random(_i);
    for (int step = 0; step < 2000; step++) {
        char string[12], copy[sizeof string], *rest = copy;
        fill_randomly(string, sizeof string, "ab,");
        strcpy(copy, string);
        struct span span = span_of(string);
        while (rest)
            REQUIRE(span_is(span_cut(&span, ','), strsep(&rest, ",")));
        REQUIRE(span_length(span) == 0);
    }
}

TEST(trimming_and_skipping_stay_inside_the_span)
{
    struct span span = span_trim(span_of(" \ta b\r\n"));
    ck_assert(span_is(span, "a b") && !span_is(span, "a") && !span_is(span, "a b\r"));
    ck_assert(!span_skip(&span, "ab") && span_skip(&span, "a ") && span_is(span, "b"));
    ck_assert_uint_eq(span_length(span_trim(span_of("  "))), 0);
}
