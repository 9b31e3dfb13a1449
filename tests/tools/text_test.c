#include "unit.h"

#include "../../tools/compare/text.h"

#include <stdlib.h>

START_TEST(labels_choose_their_unit)
{
    ck_assert_str_eq(label_seconds(0.01234, 0.5).text, "12.3 ms");
    ck_assert_str_eq(label_seconds(0.01234, 2).text, "0.012 s");
    ck_assert_str_eq(label_bytes(3 << 19).text, "1.5 MiB");
    ck_assert_str_eq(label_bytes(3 << 29).text, "1.50 GiB");
    ck_assert_str_eq(label_count(999).text, "999");
    ck_assert_str_eq(label_count(1234567).text, "1,234,567");
    ck_assert_str_eq(label_figure(-123456.7).text, "-123,457");
    ck_assert_str_eq(label_figure(0.000812).text, "0.000812");
}
END_TEST

START_TEST(unprintable_bytes_are_escaped)
{
    char *text = text_printable("é\033[0m\n\xff\xc3");
    ck_assert_str_eq(text, "é\\x1b[0m\\x0a\\xff\\xc3");
    free(text);
}
END_TEST

START_TEST(words_are_quoted_for_a_shell)
{
    char *line = text_shell_line((char *[]){"ls", "--a=b/c", "", "a b", "it's", "\t'\\", nullptr});
    ck_assert_str_eq(line, "ls --a=b/c '' 'a b' 'it'\\''s' $'\\x09\\x27\\x5c'");
    free(line);
}
END_TEST

START_TEST(bars_are_drawn_in_eighths)
{
    char bar[32] = "";
    FILE *out = fmemopen(bar, sizeof bar, "w");
    text_print_bar(out, STYLE_GREEN, 0.625, 4, ".");
    fclose(out);
    ck_assert_str_eq(bar, "██▌.");
}
END_TEST

void text_tests(TCase *tests)
{
    tcase_add_test(tests, labels_choose_their_unit);
    tcase_add_test(tests, unprintable_bytes_are_escaped);
    tcase_add_test(tests, words_are_quoted_for_a_shell);
    tcase_add_test(tests, bars_are_drawn_in_eighths);
}
