#include <locale.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "help/help.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

static bool escapes_to(const char *bytes, const char *expected)
{
    char *text = help_escape(bytes, strlen(bytes));
    bool matches = text && strcmp(text, expected) == 0;

    free(text);
    return matches;
}

TEST(printable_text_is_unchanged)
{
    CU_ASSERT(escapes_to("", ""));
    CU_ASSERT(escapes_to("a\\b %s {x}", "a\\b %s {x}"));
    CU_ASSERT(escapes_to("Zürich 東京 🙂", "Zürich 東京 🙂"));
}

TEST(controls_are_escaped)
{
    CU_ASSERT(escapes_to("\033[2J\r\n\t\177", "\\x1b[2J\\x0d\\x0a\\x09\\x7f"));
    CU_ASSERT(escapes_to("\x9b", "\\x9b"));
    CU_ASSERT(escapes_to("\xc2\x9b", "\\xc2\\x9b"));

    const char right_to_left_override[] = {'\xe2', '\x80', '\xae', '\0'};
    CU_ASSERT(escapes_to(right_to_left_override, "\\xe2\\x80\\xae"));
}

TEST(invalid_utf8_is_escaped)
{
    CU_ASSERT(escapes_to("\xc0\xaf", "\\xc0\\xaf"));                   /* overlong */
    CU_ASSERT(escapes_to("\xed\xa0\x80", "\\xed\\xa0\\x80"));          /* surrogate */
    CU_ASSERT(escapes_to("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80")); /* too high */
    CU_ASSERT(escapes_to("\xe6\x9dx", "\\xe6\\x9dx"));                 /* cut short */
}

TEST(the_size_is_respected)
{
    char *text = help_escape("a\0ü", 3);

    REQUIRE(text);
    CU_ASSERT_STRING_EQUAL(text, "a\\x00\\xc3");
    free(text);
}

TEST(any_bytes_give_valid_text_without_controls)
{
    uint64_t state = unit_seed();

    REQUIRE(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 20000; round++) {
        char bytes[8];
        wchar_t wide[4 * sizeof bytes + 1];

        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)random_between(&state, round % 2 ? 0x80 : 0, 0xff);

        char *text = help_escape(bytes, sizeof bytes);
        REQUIRE(text);
        size_t length = mbstowcs(wide, text, sizeof wide / sizeof *wide);
        bool stable = escapes_to(text, text);
        free(text);

        REQUIRE(stable && length != (size_t)-1);
        for (size_t i = 0; i < length; i++)
            REQUIRE(!iswcntrl((wint_t)wide[i]));
    }
}
