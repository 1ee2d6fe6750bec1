#include "encoder/output_file.h"
#include "tests/record/scratch.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct output_file file, other;

static off_t size_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

enum { STREAM_BYTES = 300000 };
static char sent[STREAM_BYTES], received[STREAM_BYTES];

static void *read_slowly(void *descriptor)
{
    size_t count = 0;
    for (ssize_t got; count < STREAM_BYTES; count += got) {
        size_t left = STREAM_BYTES - count;
        got = read(*(int *)descriptor, received + count, left < 1000 ? left : 1000);
        if (got <= 0)
            break;
    }
    return NULL;
}

START_TEST(short_writes_are_resumed)
{
    uint64_t random = test_seed();
    for (size_t i = 0; i < STREAM_BYTES; i++)
        sent[i] = (char)test_random(&random, 256);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, read_slowly, &ends[0]), 0);
    ck_assert_int_eq(memgc_file_write(ends[1], sent, sizeof sent), 0);
    pthread_join(thread, NULL);
    ck_assert(memcmp(sent, received, sizeof sent) == 0);
}
END_TEST

START_TEST(a_closed_pipe_is_an_error_and_not_a_signal)
{
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    ck_assert_int_eq(memgc_file_write(ends[1], "x", 1), -EPIPE);
}
END_TEST

START_TEST(a_write_that_fails_half_way_leaves_whole_packets)
{
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    ck_assert_int_eq(memgc_file_open(&file, "trace", 0), 0);
    ck_assert_int_eq(memgc_file_append(&file, sent, 1000), 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1500, old.rlim_max});
    int error = memgc_file_append(&file, sent, 1000);
    setrlimit(RLIMIT_FSIZE, &old);
    ck_assert_int_eq(error, -EFBIG);
    ck_assert_int_eq(size_of("trace"), 1000);
}
END_TEST

START_TEST(a_file_has_one_writer_and_a_second_does_it_no_harm)
{
    ck_assert_int_eq(memgc_file_open(&file, "trace", 0), 0);
    ck_assert_int_eq(memgc_file_append(&file, sent, 10), 0);
    ck_assert_int_eq(memgc_file_open(&other, "./trace", 0), -EBUSY);
    ck_assert_int_eq(size_of("trace"), 10);
    ck_assert_int_eq(memgc_file_close(&file), 0);
    ck_assert_int_eq(memgc_file_open(&other, "trace", 0), 0);
}
END_TEST

START_TEST(a_descriptor_that_the_program_has_reused_is_left_alone)
{
    ck_assert_int_eq(memgc_file_open(&file, "trace", 0), 0);
    ck_assert_int_eq(memgc_file_append(&file, sent, 10), 0);
    int stolen = file.descriptor;
    ck_assert_int_eq(dup2(open("theirs", O_WRONLY | O_CREAT, 0666), stolen), stolen);
    ck_assert_int_eq(memgc_file_append(&file, sent, 10), 0);
    ck_assert_int_eq(memgc_file_close(&file), 0);
    ck_assert_int_eq(size_of("trace"), 20);
    ck_assert_int_eq(size_of("theirs"), 0);
    ck_assert_int_eq(close(stolen), 0);
}
END_TEST

START_TEST(siblings_replace_nothing)
{
    ck_assert_int_eq(memgc_file_open(&file, "trace", 0), 0);
    const char *const names[] = {"/trace.42", "/trace.42.2", "/trace.42.3"};
    for (size_t i = 0; i < 3; i++) {
        ck_assert_int_eq(memgc_file_open_sibling(&other, &file, 42), 0);
        ck_assert_str_eq(strrchr(other.path, '/'), names[i]);
        memgc_file_close(&other);
    }
    ck_assert_int_eq(memgc_file_open(&file, "/dev/null", 0), 0);
    ck_assert_int_eq(memgc_file_open_sibling(&other, &file, 42), -ESPIPE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch, leave_scratch);
    tcase_add_test(tests, short_writes_are_resumed);
    tcase_add_test(tests, a_closed_pipe_is_an_error_and_not_a_signal);
    tcase_add_test(tests, a_write_that_fails_half_way_leaves_whole_packets);
    tcase_add_test(tests, a_file_has_one_writer_and_a_second_does_it_no_harm);
    tcase_add_test(tests, a_descriptor_that_the_program_has_reused_is_left_alone);
    tcase_add_test(tests, siblings_replace_nothing);
}
