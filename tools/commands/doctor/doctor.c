/* memgc doctor: says which ways of watching a program can work, and what would cure the others. */
#include "tools/attach/refusal.h"
#include "tools/commands/cli/command.h"
#include "tools/commands/doctor/checks.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/support/text.h"
#include "tools/target/unseen_heaps.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum way { RECORDING, SNAPSHOTS, BPFTRACE, STAP, WAYS };

static const char *const titles[WAYS] = {"memgc record", "memgc why", "bpftrace", "stap"};

static void redirect_to_log(void *log)
{
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
}

/* Has this very program record its own --version, with its messages going to `log`. */
static bool record_self(char *trace, char *log)
{
    char *self = must(realpath("/proc/self/exe", NULL));
    char *arguments[] = {self, "record", "-o", trace, "--", self, "--version", NULL};
    pid_t pid = process_start(self, arguments, redirect_to_log, log);
    free(self);

    int status;
    struct stat file;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0 && stat(trace, &file) == 0 &&
           file.st_size > 0;
}

static void blame_log(const char *log, struct diagnosis *diagnosis)
{
    char problem[512] = "a trial recording failed\n";
    size_t used = strlen(problem);
    FILE *file = fopen(log, "re");
    if (file != NULL) {
        used += fread(problem + used, 1, sizeof problem - used - 1, file);
        fclose(file);
    }
    problem[used - (problem[used - 1] == '\n')] = '\0';
    diagnosis_block(diagnosis, problem,
                    "mend what that names; if a file is missing, run 'make install'");
}

/* No setting of the kernel tells whether recording works, but a trial is cheap. */
static void try_recording(struct diagnosis *diagnosis)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = must_format("%s/memgc.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (mkdtemp(folder) == NULL) {
        diagnosis_remark(diagnosis, "there was nowhere to write a trial recording",
                         "set TMPDIR to a folder that you can write to");
        free(folder);
        return;
    }

    char *trace = must_format("%s/trace", folder);
    char *log = must_format("%s/log", folder);
    if (!record_self(trace, log))
        blame_log(log, diagnosis);
    unlink(trace);
    unlink(log);
    rmdir(folder);
    free(trace);
    free(log);
    free(folder);
}

static void describe_program(const struct program *program)
{
    text_print(stdout, program->path);
    heap_set unseen = program->unseen_heaps;
    if (unseen != 0) {
        const char *separator = " uses ";
        for (const struct unseen_heap *heap; (heap = heap_set_take(&unseen)); separator = " and ")
            printf("%s%s", separator, heap->name);
    } else if (program->probes_in != NULL) {
        fputs(" has memgc's probes", stdout);
        if (strcmp(program->probes_in, program->path) != 0) {
            fputs(", in ", stdout);
            text_print(stdout, program->probes_in);
        }
    } else if (program->obstacle != OBSTACLE_NONE) {
        printf(" %s", obstacle_problem(program->obstacle));
    } else {
        fputs(" is linked dynamically with glibc, and needs no change to be recorded", stdout);
    }
    fputs("\n\n", stdout);
}

static void check_program(const char *name, struct diagnosis diagnoses[WAYS])
{
    struct program program;
    program_read(&program, name);
    describe_program(&program);
    program_check_snapshots(&program, &diagnoses[SNAPSHOTS]);
    program_check_recording(&program, &diagnoses[RECORDING]);
    program_check_probes(&program, &diagnoses[BPFTRACE]);
    program_check_probes(&program, &diagnoses[STAP]);
    program_free(&program);
}

static int check_process(pid_t pid)
{
    struct diagnosis diagnosis = {0};
    struct refusal refusal = refusal_find(pid, (struct purpose){.records = true});
    if (refusal.problem != NULL)
        diagnosis_block(&diagnosis, refusal.problem, "%s", refusal.cure);
    struct map known_files = {0};
    if (refusal.problem == NULL)
        heaps_check(unseen_heaps_find(pid, &known_files), &diagnosis);
    map_free(&known_files);
    free(refusal.problem);
    try_recording(&diagnosis);
    diagnosis_print(&diagnosis, "memgc record --pid");
    bool works = diagnosis_works(&diagnosis);
    if (works)
        printf("\nFor what holds the memory that it has already: memgc why --pid %d\n", pid);
    diagnosis_free(&diagnosis);
    return works ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(struct cli_args *args)
{
    pid_t pid = 0;
    while (cli_next_option(args))
        pid = (pid_t)cli_count(args, 1, INT_MAX);
    if (pid != 0 && args->operand_count > 0)
        cli_usage_error("give --pid or a program, but not both");
    if (pid != 0)
        return check_process(pid);
    cli_expect_operands(args, 0, 1, "program");

    struct diagnosis diagnoses[WAYS] = {0};
    if (args->operand_count == 1)
        check_program(args->operands[0], diagnoses);
    try_recording(&diagnoses[RECORDING]);
    if (!diagnosis_works(&diagnoses[RECORDING]) && diagnosis_works(&diagnoses[SNAPSHOTS]))
        diagnosis_limit(&diagnoses[SNAPSHOTS], "only --pid and cores work without a recording",
                        "use memgc why --pid, or see memgc record, above");
    system_check_bpftrace("", &diagnoses[BPFTRACE]);
    system_check_stap("", &diagnoses[STAP]);

    bool any_works = false;
    for (int way = 0; way < WAYS; way++) {
        if (way > 0)
            putchar('\n');
        diagnosis_print(&diagnoses[way], titles[way]);
        any_works |= diagnosis_works(&diagnoses[way]);
        diagnosis_free(&diagnoses[way]);
    }
    return any_works ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "say whether a running process can be attached to"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "say what memgc can see here, and of a program",
    .usage = "[PROGRAM | --pid PID]",
    .description =
        "Looks at this machine, at your privileges and at PROGRAM, which it does not run, "
        "and gives the cure for each thing that is in the way. It changes nothing.",
    .examples = "memgc doctor\n"
                "memgc doctor ./app\n",
    .options = options,
    .run = run,
};
