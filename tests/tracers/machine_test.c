/* The doctor's diagnoses, on a machine made of files that is broken in one way at a time. */
#include "tests/support/unit.h"
#include "tools/commands/doctor/checks.h"
#include "tools/support/memory.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RUNTIME "/usr/share/systemtap/runtime/stp_task_work.c"
#define STATUS "/proc/self/status"
#define LOCKDOWN "/sys/kernel/security/lockdown"

struct file {
    const char *path;
    const char *text; /* NULL if it is missing */
};

static const struct file sound_machine[] = {
    {"/proc/modules", ""},
    {"/proc/mounts", "nodev /sys/kernel/tracing tracefs rw 0 0\n"},
    {"/proc/kallsyms", "0000000000000000 T task_work_cancel_func\n"},
    {STATUS, "Name:\tmemgc\nUid:\t0\t0\t0\t0\nCapEff:\t000001ffffffffff\n"},
    {"/proc/sys/kernel/modules_disabled", "0\n"},
    {"/proc/sys/kernel/osrelease", "6.1.0-99-amd64\n"},
    {"/proc/sys/kernel/unprivileged_bpf_disabled", "2\n"},
    {"/sys/bus/event_source/devices/uprobe", ""},
    {LOCKDOWN, "[none] integrity confidentiality\n"},
    {"/sys/module/module/parameters/sig_enforce", "N\n"},
    {"/lib/modules/6.1.0-99-amd64/build/.config", ""},
    {RUNTIME, "twork = task_work_cancel_func(task, func);\n"},
    {"/usr/bin/bpftrace", ""},
    {"/usr/bin/gcc", ""},
    {"/usr/bin/make", ""},
    {"/usr/bin/stap", ""},
};

/* A cure is a part of the only one that is expected, or NULL if the tracer works. */
static const struct fault {
    struct file file;
    const char *stap_cure;
    const char *bpftrace_cure;
} faults[] = {
    {{"/nothing/is/wrong", NULL}, NULL, NULL},
    {{"/proc/mounts", "proc /proc proc rw 0 0\n"}, NULL, NULL},
    {{"/usr/bin/stap", NULL}, "apt-get install systemtap", NULL},
    {{"/usr/bin/gcc", NULL}, "install gcc", NULL},
    {{"/usr/bin/bpftrace", NULL}, NULL, "dnf install bpftrace"},
    {{"/lib/modules/6.1.0-99-amd64/build/.config", NULL}, "linux-headers-6.1.0-99-amd64", NULL},
    {{RUNTIME, "twork = task_work_cancel(task, func);\n"}, "&_func/' " RUNTIME, NULL},
    {{"/proc/modules", NULL}, "CONFIG_MODULES", NULL},
    {{"/proc/sys/kernel/modules_disabled", "1\n"}, "modules_disabled", NULL},
    {{"/sys/module/module/parameters/sig_enforce", "Y\n"}, "sign", NULL},
    {{LOCKDOWN, "none [integrity] confidentiality\n"}, "sign", NULL},
    {{LOCKDOWN, "none integrity [confidentiality]\n"}, "sign", "lockdown="},
    {{"/sys/bus/event_source/devices/uprobe", NULL}, "CONFIG_UPROBE", "CONFIG_UPROBE"},
    {{"/proc/sys/kernel/unprivileged_bpf_disabled", NULL}, NULL, "CONFIG_BPF_SYSCALL"},
    {{STATUS, "Uid:\t1000\t1000\t1000\t1000\nCapEff:\t0000000000000000\n"}, "sudo", "sudo"},
    {{STATUS, "Uid:\t0\t0\t0\t0\nCapEff:\t00000000a80425fb\n"}, "on the host", "on the host"},
};

static void write_file(const char *root, const struct file *file)
{
    if (file->text == NULL)
        return;
    char *path = must_format("%s%s", root, file->path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *stream = fopen(path, "w");
    ck_assert_ptr_nonnull(stream);
    fputs(file->text, stream);
    fclose(stream);
    chmod(path, 0700);
    free(path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void assert_cure(struct diagnosis *diagnosis, const char *cure)
{
    ck_assert_int_eq(diagnosis_works(diagnosis), cure == NULL);
    if (cure != NULL) {
        ck_assert_uint_eq(diagnosis->count, 1);
        ck_assert_msg(strstr(diagnosis->items[0].cure, cure), "%s", diagnosis->items[0].cure);
    }
    diagnosis_free(diagnosis);
}

START_TEST(each_fault_gets_its_cure_and_no_other)
{
    const struct fault *fault = &faults[_i];
    char root[] = "/tmp/memgc-machine.XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    for (size_t i = 0; i < LENGTH_OF(sound_machine); i++) {
        bool is_faulty = strcmp(sound_machine[i].path, fault->file.path) == 0;
        write_file(root, is_faulty ? &fault->file : &sound_machine[i]);
    }
    setenv("PATH", "/usr/sbin:/usr/bin", true);
    unsetenv("SYSTEMTAP_RELEASE");
    unsetenv("SYSTEMTAP_RUNTIME");

    struct diagnosis stap = {0}, bpftrace = {0};
    system_check_stap(root, &stap);
    system_check_bpftrace(root, &bpftrace);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    assert_cure(&stap, fault->stap_cure);
    assert_cure(&bpftrace, fault->bpftrace_cure);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_fault_gets_its_cure_and_no_other, 0, LENGTH_OF(faults));
}
