/* Programs that live within limits: confined filter CALL-NUMBER..., confined lock BLOCKS, confined
 * strict, or confined no-counter. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CALLS = 100, KEPT = 20000, CHURNED = 100000, CANNOT_RUN = 77 };

static void *volatile blocks[KEPT];

__attribute__((noinline)) static void keep_blocks(size_t count)
{
    for (size_t i = 0; i < count; i++)
        blocks[i % KEPT] = malloc(16);
}

__attribute__((noinline)) static void churn_blocks(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *volatile block = malloc(16);
        free(block);
    }
}

/* Any other call kills the process. If BY_SYSCALL is set, it asks for that as libseccomp does. */
static void allow_only(int count, char **numbers)
{
    struct sock_filter code[2 * MAX_CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (int i = 0; i < count && i < MAX_CALLS; i++) {
        code[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, strtol(numbers[i], NULL, 10), 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    struct sock_fprog filter = {length, code};
    syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_STRICT, 1L, NULL);
    syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, NULL);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        (getenv("BY_SYSCALL") ? syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, &filter)
                              : prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter)) != 0)
        exit(CANNOT_RUN);
}

/* If FORK is set, a child does the work; if that is "exec", as a new program. */
static int work(const char *self)
{
    const char *how = getenv("FORK");
    pid_t child = how ? fork() : 0;
    if (child != 0) {
        int status;
        return waitpid(child, &status, 0) != child || status != 0;
    }
    if (how && strcmp(how, "exec") == 0)
        execl(self, self, "keep", (char *)NULL);
    keep_blocks(KEPT);
    churn_blocks(CHURNED);
    return 0;
}

/* Prints how many KiB are locked. It does without stdio's buffers, which would be more. */
static int print_locked(void)
{
    static char status[8192];
    const char *field = read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0
                            ? strstr(status, "VmLck:")
                            : NULL;
    return !field ||
           dprintf(STDOUT_FILENO, "%ld\n", strtol(field + strlen("VmLck:"), NULL, 10)) < 0;
}

static int lock(size_t count)
{
    churn_blocks(count);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        perror("mlockall");
        return 1;
    }
    keep_blocks(100);
    churn_blocks(count);
    return print_locked();
}

/* Neither the blocks from before nor the new ones need a system call of malloc's. */
static int work_after(int option, long value)
{
    keep_blocks(KEPT);
    if (prctl(option, value, 0L, 0L, 0L) != 0)
        return CANNOT_RUN;
    for (size_t i = 0; i < KEPT; i++)
        free(blocks[i]);
    churn_blocks(CHURNED);
    return (int)syscall(SYS_exit, 0L);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "lock") == 0)
        return lock(strtoul(argv[2], NULL, 10));
    if (argc == 2 && strcmp(argv[1], "strict") == 0)
        return work_after(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if (argc == 2 && strcmp(argv[1], "no-counter") == 0)
        return work_after(PR_SET_TSC, PR_TSC_SIGSEGV);
    if (argc > 2 && strcmp(argv[1], "filter") == 0) {
        churn_blocks(1); /* malloc sets itself up */
        allow_only(argc - 2, argv + 2);
        return work(argv[0]);
    }
    keep_blocks(KEPT);
    return 0;
}
