#include "unit.h"

#include "../../tools/compare/text.h"

#include <stdlib.h>

static void assert_label(struct label label, const char *expected)
{
    ck_assert_str_eq(label.text, expected);
}

START_TEST(labels_choose_their_unit)
{
    assert_label(label_seconds(0.01234, 0.5), "12.3 ms");
    assert_label(label_seconds(0.01234, 2), "0.012 s");
    assert_label(label_bytes(3 << 19), "1.5 MiB");
    assert_label(label_bytes(3 << 29), "1.50 GiB");
    assert_label(label_count(999), "999");
    assert_label(label_count(1234567), "1,234,567");
    assert_label(label_figure(-123456.7), "-123,457");
    assert_label(label_figure(0.000812), "0.000812");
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
