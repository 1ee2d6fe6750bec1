/* The choice of a snapshot's way, under limits that are files of the test's own. */
#include "tests/support/unit.h"
#include "tools/support/memory.h"
#include "tools/target/live_memory.h"
#include "tools/target/proc.h"
#include "tools/target/snapshot_way.h"

#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)

enum { PROGRAM = 7 };

static char root[64];
static struct snapshot_needs needs;

static void put(const char *name, const char *text)
{
    char *path = must_format("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    free(path);
}

static void put_mib(const char *name, const char *key, uint64_t mib)
{
    char *text = must_format("%s%ju\n", key, (uintmax_t)(mib * MIB));
    put(name, text);
    free(text);
}

/* A program of 900 MiB, whose search takes 316. The recorder is in another cgroup. */
static void set_up(void)
{
    strcpy(root, "/tmp/memgc-room-XXXXXX");
    ck_assert(mkdtemp(root));
    put("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "2 1 0:2 / /two rw shared:4 - cgroup2 none rw,nsdelegate\n"
                               "3 1 0:3 /pod /one rw - cgroup none rw,cpu,memory\n"
                               "4 1 0:4 / /pids rw - cgroup none rw,pids\n");
    put("proc/self/cgroup", "2:pids:/\n1:cpu,memory:/pod/application\n0::/user\n");
    put("proc/7/cgroup", "2:pids:/app\n1:cpu,memory:/pod/app\n0::/pod/app\n");
    put("two/pod/app/memory.max", "max\n");
    /* With `needs_process`, no copy in memory takes the place of a fork that is refused. */
    needs = (struct snapshot_needs){
        .written_bytes = 900 * MIB, .committed_bytes = 2000 * MIB, .needs_process = true};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void tear_down(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The way's name, or the refusal. */
static const char *choice(void)
{
    static const char *const names[] = {[WAY_FORK] = "fork",
                                        [WAY_MEMORY] = "memory",
                                        [WAY_FILE] = "file",
                                        [WAY_IN_PLACE] = "place"};
    static char text[2 * PATH_MAX];
    struct headroom room;
    enum snapshot_way way;
    headroom_read(&room, root, PROGRAM);
    char *problem = snapshot_way_choose(&needs, &room, &way);
    snprintf(text, sizeof text, "%s", problem ?: names[way]);
    free(problem);
    return text;
}

#define assert_refused(words) ck_assert_msg(strstr(choice(), words), "got: %s", choice())

static const struct {
    const char *limit, *key, *usage, *stat, *inactive;
} memory_limits[] = {
    {"two/pod/app/memory.max", "", "two/pod/app/memory.current", "two/pod/app/memory.stat",
     "active_file 1\ninactive_file "},
    {"two/pod/memory.high", "", "two/pod/memory.current", "two/pod/memory.stat", "inactive_file "},
    {"one/app/memory.limit_in_bytes", "", "one/app/memory.usage_in_bytes", "one/app/memory.stat",
     "inactive_file 0\ntotal_inactive_file "},
    {"one/app/memory.memsw.limit_in_bytes", "", "one/app/memory.memsw.usage_in_bytes",
     "one/app/memory.stat", "total_inactive_file "},
    {"one/app/memory.stat", "hierarchical_memory_limit ", "one/app/memory.usage_in_bytes",
     "one/app/memory.stat", "hierarchical_memory_limit 2097152000\ntotal_inactive_file "},
};

START_TEST(a_fork_needs_room_for_every_page_under_each_limit)
{
    put_mib(memory_limits[_i].limit, memory_limits[_i].key, 2000);
    put_mib(memory_limits[_i].usage, "", 1100);
    ck_assert_str_eq(choice(), "fork");
    put_mib(memory_limits[_i].usage, "", 1101);
    assert_refused(memory_limits[_i].limit);
    assert_refused("a fork needs 900 MiB");
    assert_refused("--through-file");
    put_mib(memory_limits[_i].stat, memory_limits[_i].inactive, 1);
    ck_assert_str_eq(choice(), "fork");
}
END_TEST

START_TEST(the_search_counts_under_a_limit_that_the_recorder_shares)
{
    needs.needs_process = false;
    put_mib("one/memory.usage_in_bytes", "", 1000);
    put_mib("one/memory.limit_in_bytes", "", 2216);
    ck_assert_str_eq(choice(), "fork");
    put_mib("one/memory.limit_in_bytes", "", 2215);
    assert_refused("a fork needs");
    needs.wants_file = true;
    ck_assert_str_eq(choice(), "file");
    put_mib("one/memory.limit_in_bytes", "", 900);
    assert_refused("the search needs 316 MiB");
}
END_TEST

START_TEST(a_fork_needs_spare_tasks)
{
    const char *const files[][2] = {{"pids/app/pids.max", "pids/app/pids.current"},
                                    {"two/pod/pids.max", "two/pod/pids.current"}};
    put(files[_i][0], "100\n");
    put(files[_i][1], "92\n");
    ck_assert_str_eq(choice(), "fork");
    put(files[_i][1], "99\n");
    assert_refused("pids.max leaves 1.");
}
END_TEST

START_TEST(all_threads_of_the_user_count_against_its_limit)
{
    put("proc/7/limits", "Max stack size  8  8  bytes\nMax processes   30   40  processes\n");
    put("proc/7/status", "Uid:\t1000\t0\t0\t0\nThreads:\t5\n");
    put("proc/8/status", "Uid:\t1001\t1000\t0\t0\nThreads:\t20\n");
    ck_assert_str_eq(choice(), "fork");
    put("proc/9/status", "Uid:\t1000\t0\t0\t0\nThreads:\t20\n");
    assert_refused("RLIMIT_NPROC leaves 5.");
}
END_TEST

START_TEST(the_machine_has_limits_too)
{
    put("proc/meminfo", "MemAvailable: 9000000 kB\nCommitLimit: 4000000 kB\n"
                        "Committed_AS: 2500000 kB\n");
    ck_assert_str_eq(choice(), "fork");
    put("proc/sys/vm/overcommit_memory", "2\n");
    assert_refused("strict overcommit leaves");
    put("proc/meminfo", "MemAvailable: 900000 kB\nCommitLimit: 9000000 kB\n");
    assert_refused("the machine's memory leaves");
}
END_TEST

START_TEST(only_a_small_or_exiting_program_is_stopped_unasked)
{
    needs.needs_process = false;
    needs.fork_obstacle = "it would notice";
    ck_assert_str_eq(choice(), "memory");
    needs.written_bytes = 1100 * MIB;
    assert_refused("it would notice. ");
    needs.is_exiting = true;
    ck_assert_str_eq(choice(), "place");
    needs.written_bytes = 100 * MIB;
    ck_assert_str_eq(choice(), "memory");
    needs.is_exiting = false;
    ck_assert_str_eq(choice(), "memory");
    put("proc/meminfo", "MemAvailable: 100000 kB\n");
    assert_refused("it would notice. ");
}
END_TEST

static long private_kib(pid_t pid)
{
    char *text = proc_text(pid, "smaps_rollup");
    long kib = strtol(proc_field(text, "Private_Dirty"), NULL, 10);
    free(text);
    return kib;
}

START_TEST(reading_a_fork_leaves_its_pages_shared)
{
    const size_t bytes = 32 * MIB;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 7, bytes);
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    ck_assert_int_gt(child, 0);
    struct live_memory memory;
    bool is_read = live_memory_open(&memory, child);
    static char buffer[1 << 16];
    for (size_t at = 0; at < bytes; at += sizeof buffer)
        is_read &= live_memory_read(&memory, (uintptr_t)pages + at, buffer, sizeof buffer);
    long kib = private_kib(child);
    live_memory_close(&memory);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert(is_read && buffer[0] == 7);
    ck_assert_int_lt(kib, 16 << 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_fork_needs_room_for_every_page_under_each_limit, 0,
                        LENGTH_OF(memory_limits));
    tcase_add_test(tests, the_search_counts_under_a_limit_that_the_recorder_shares);
    tcase_add_loop_test(tests, a_fork_needs_spare_tasks, 0, 2);
    tcase_add_test(tests, all_threads_of_the_user_count_against_its_limit);
    tcase_add_test(tests, the_machine_has_limits_too);
    tcase_add_test(tests, only_a_small_or_exiting_program_is_stopped_unasked);
    tcase_add_test(tests, reading_a_fork_leaves_its_pages_shared);
}
