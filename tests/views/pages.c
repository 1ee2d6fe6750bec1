/* Reading a process's areas, and telling what their resident pages are for. */
#include "tests/support/unit.h"
#include "tools/target/page_kinds.h"
#include "tools/target/proc.h"

#include <string.h>

static FILE *text_of(const char *text)
{
    return fmemopen((void *)text, strlen(text), "r");
}

START_TEST(an_area_has_its_heading_and_the_figures_under_it)
{
    struct areas areas =
        areas_of_text(text_of("1000-3000 r-xp 00002000 fe:01 77    /my app/lib.so (deleted)\n"
                              "Rss:      8 kB\nPss:      4 kB\nPss_Dirty:  1 kB\n"
                              "a000-b000 rw-s 00000000 00:00 0 \nAnonymous:  4 kB\n"));
    struct area area;
    ck_assert(areas_next(&areas, &area));
    ck_assert(area.span.start == 0x1000 && area.span.end == 0x3000 && area.offset == 0x2000);
    ck_assert(area.is_executable && !area.is_writable && area.is_deleted && area.inode == 77);
    ck_assert_str_eq(area.name, "/my app/lib.so");
    ck_assert(area.rss_bytes == 8192 && area.pss_bytes == 4096);

    ck_assert(areas_next(&areas, &area));
    ck_assert(area.is_shared && area.rss_bytes == 0 && area.anonymous_bytes == 4096);
    ck_assert_str_eq(area.name, "");
    ck_assert(!areas_next(&areas, &area));
    areas_close(&areas);
}
END_TEST

START_TEST(a_process_that_is_not_there_has_no_areas)
{
    struct areas areas = areas_of_text(proc_open_stream(-1, "maps"));
    struct area area;
    ck_assert(!areas_next(&areas, &area));
    areas_close(&areas);
}
END_TEST

#define OWN_PAGES(kb) "Rss: " #kb " kB\nPss: " #kb " kB\nAnonymous: " #kb " kB\n"

START_TEST(anonymous_pages_are_known_by_their_neighbours)
{
    static const char text[] = // clang-format off
        "10000-20000 r-xp 0 fe:01 7 /app\n" "Rss: 64 kB\nPss: 16 kB\nAnonymous: 0 kB\n"
        "20000-21000 rw-p 0 fe:01 7 /app\n" OWN_PAGES(1)
        "21000-22000 rw-p 0 00:00 0\n" OWN_PAGES(2)
        "50000-60000 rw-p 0 00:00 0 [heap]\n" OWN_PAGES(4)
        "4000000-4100000 rw-p 0 00:00 0\n" OWN_PAGES(8)
        "4100000-8000000 ---p 0 00:00 0\n"
        "9000000-9001000 ---p 0 00:00 0\n"
        "9001000-9801000 rw-p 0 00:00 0\n" OWN_PAGES(16)
        "a000000-a100000 rw-p 0 00:00 0\n" OWN_PAGES(32)
        "a200000-a300000 rw-p 0 fe:01 8 /segment\n" OWN_PAGES(256)
        "a300000-a400000 rw-p 0 00:00 0\n" OWN_PAGES(512)
        "b000000-b100000 rw-s 0 00:01 9 /memfd:memgc (deleted)\n" "Rss: 512 kB\nPss: 256 kB\n"
        "c000000-c100000 rw-p 0 00:00 0 [stack]\n" OWN_PAGES(128); // clang-format on
    struct page_kinds pages = page_kinds_read(-1, text_of(text));
    ck_assert_uint_eq(pages.resident_bytes[PAGES_DATA] >> 10, 1 + 2);
    ck_assert_uint_eq(pages.resident_bytes[PAGES_HEAP] >> 10, 4 + 8);
    ck_assert_uint_eq(pages.resident_bytes[PAGES_STACKS] >> 10, 16 + 128);
    ck_assert_uint_eq(pages.resident_bytes[PAGES_MAPPINGS] >> 10, 32 + 256 + 512);
    ck_assert_uint_eq(pages.resident_bytes[PAGES_FILES] >> 10, 64);
    ck_assert_uint_eq(pages.share_bytes[PAGES_FILES] >> 10, 16);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_area_has_its_heading_and_the_figures_under_it);
    tcase_add_test(tests, a_process_that_is_not_there_has_no_areas);
    tcase_add_test(tests, anonymous_pages_are_known_by_their_neighbours);
}
