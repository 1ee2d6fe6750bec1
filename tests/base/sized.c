#include "base/sized.h"
#include "tests/support/unit.h"

#include <stdint.h>

struct form {
    size_t size;
    uint64_t first, second, third;
};

/* The reader knows `second`, and the first release ended with `first`. */
static bool read_form(struct form *known, struct form given)
{
    *known = (struct form){9, 9, 9, 9};
    return sized_read(known, SIZED_THROUGH(struct form, second), &given,
                      SIZED_THROUGH(struct form, first));
}

START_TEST(what_an_older_form_lacks_is_zero)
{
    struct form known;
    ck_assert(read_form(&known, (struct form){SIZED_THROUGH(struct form, first), 1, 2, 3}));
    ck_assert(known.first == 1 && known.second == 0 && known.third == 9);
}
END_TEST

START_TEST(a_newer_form_is_read_unless_it_uses_what_is_new)
{
    struct form known;
    ck_assert(read_form(&known, (struct form){sizeof known, 1, 2, 0}));
    ck_assert(known.first == 1 && known.second == 2 && known.third == 9);
    ck_assert(!read_form(&known, (struct form){sizeof known, 1, 2, 3}));
}
END_TEST

START_TEST(a_size_that_no_form_has_is_refused)
{
    static const size_t sizes[] = {0, 8, 20, SIZED_ABSURD_BYTES, SIZE_MAX};
    struct form known;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        ck_assert(!read_form(&known, (struct form){.size = sizes[i]}));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_an_older_form_lacks_is_zero);
    tcase_add_test(tests, a_newer_form_is_read_unless_it_uses_what_is_new);
    tcase_add_test(tests, a_size_that_no_form_has_is_refused);
}
