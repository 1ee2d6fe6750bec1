#include "tools/commands/doctor/checks.h"

#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <ctype.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define INSTALL(debian, fedora) \
    "apt-get install " debian " (Debian), or dnf install " fedora " (Fedora)"

static bool exists(const char *root, const char *path)
{
    char *whole = must_format("%s%s", root, path);
    bool found = access(whole, F_OK) == 0;
    free(whole);
    return found;
}

/* The first line of the file that holds `text`, in a new string without its newline; or NULL. */
static char *line_with(const char *root, const char *path, const char *text)
{
    char *line = must_format("%s%s", root, path);
    FILE *file = fopen(line, "re");
    bool found = false;
    if (file != NULL) {
        for (size_t capacity = strlen(line); !found && getline(&line, &capacity, file) > 0;)
            found = strstr(line, text) != NULL;
        fclose(file);
    }
    if (!found) {
        free(line);
        return NULL;
    }
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static bool mentions(const char *root, const char *path, const char *text)
{
    char *line = line_with(root, path, text);
    bool found = line != NULL;
    free(line);
    return found;
}

static bool is_installed(const char *root, const char *command)
{
    char *path = path_find_command(root, command);
    bool found = path != NULL;
    free(path);
    return found;
}

/* The first number of a line of /proc/self/status. */
static unsigned long long status_field(const char *root, const char *name, int base)
{
    char *line = line_with(root, "/proc/self/status", name);
    unsigned long long value = line != NULL ? strtoull(line + strlen(name), NULL, base) : 0;
    free(line);
    return value;
}

static bool is_root(const char *root)
{
    return status_field(root, "Uid:", 10) == 0;
}

static bool is_capable(const char *root, int capability)
{
    return (status_field(root, "CapEff:", 16) >> capability & 1) != 0;
}

static bool in_group(const char *root, const char *name)
{
    const struct group *group = getgrnam(name);
    char *line = line_with(root, "/proc/self/status", "Groups:");
    bool found = false;
    char *rest = line;
    for (const char *word; group != NULL && (word = strsep(&rest, " \t")) != NULL;)
        found |= isdigit(*word) && strtoul(word, NULL, 10) == group->gr_gid;
    free(line);
    return found;
}

static bool is_locked_down(const char *root, const char *level)
{
    return mentions(root, "/sys/kernel/security/lockdown", level);
}

static void check_uprobes(const char *root, struct diagnosis *diagnosis)
{
    if (!exists(root, "/sys/bus/event_source/devices/uprobe"))
        diagnosis_block(diagnosis, "the kernel cannot probe processes",
                        "boot Linux 4.20 or later, built with CONFIG_UPROBE_EVENTS");
}

static void check_modules(const char *root, struct diagnosis *diagnosis)
{
    if (mentions(root, "/proc/sys/kernel/modules_disabled", "1"))
        diagnosis_block(diagnosis, "loading modules is switched off until the next boot",
                        "use bpftrace, or boot without kernel.modules_disabled=1");
    if (is_locked_down(root, "[integrity]") || is_locked_down(root, "[confidentiality]") ||
        mentions(root, "/sys/module/module/parameters/sig_enforce", "Y"))
        diagnosis_block(diagnosis, "the kernel loads only signed modules",
                        "use bpftrace, or sign through a compile server: see stap-server(8)");
}

static void check_headers(const char *root, struct diagnosis *diagnosis)
{
    char *release = line_with(root, "/proc/sys/kernel/osrelease", "");
    const char *name = release != NULL ? release : "$(uname -r)";
    const char *tree = getenv("SYSTEMTAP_RELEASE");
    char *config = tree != NULL && *tree == '/'
                       ? must_format("%s/.config", tree)
                       : must_format("/lib/modules/%s/build/.config", name);
    if (!exists(root, config))
        diagnosis_block(diagnosis, "the running kernel's headers are missing",
                        "apt-get install linux-headers-%s (Debian),\n"
                        "or dnf install kernel-devel-%s (Fedora)",
                        name, name);
    free(config);
    free(release);
}

/* Linux 6.11 renamed task_work_cancel, and the stable kernels followed. A stap from before that
 * fails in pass 4 on any probe in a process. */
static void check_runtime(const char *root, const char *stap, struct diagnosis *diagnosis)
{
    static const char new_name[] = "task_work_cancel_func";
    const char *chosen = getenv("SYSTEMTAP_RUNTIME");
    const char *prefix = strncmp(stap, "/usr/local/", strlen("/usr/local/")) == 0 ? "/local" : "";
    char *runtime = chosen != NULL ? must_strdup(chosen)
                                   : must_format("/usr%s/share/systemtap/runtime", prefix);
    char *source = must_format("%s/stp_task_work.c", runtime);
    if (exists(root, source) && !mentions(root, source, new_name) &&
        mentions(root, "/proc/kallsyms", new_name))
        diagnosis_block(diagnosis,
                        "this stap is too old for this kernel, which renamed task_work_cancel",
                        "upgrade SystemTap, or mend its runtime, as root:\n"
                        "sed -i 's/\\btask_work_cancel\\b/&_func/' %s",
                        source);
    free(source);
    free(runtime);
}

static void check_stap_privileges(const char *root, struct diagnosis *diagnosis)
{
    if (is_root(root) && !is_capable(root, CAP_SYS_MODULE))
        diagnosis_block(diagnosis, "root may not load modules here, as in a container",
                        "run stap on the host, with -x PID");
    else if (!is_root(root) && !(in_group(root, "stapusr") && in_group(root, "stapdev")))
        diagnosis_block(diagnosis, "stap needs privileges that you lack",
                        "run it through sudo, or join the groups stapusr and stapdev");
}

void system_check_stap(const char *root, struct diagnosis *diagnosis)
{
    /* Without modules stap can never work, so the other checks would only mislead. */
    if (!exists(root, "/proc/modules")) {
        diagnosis_block(diagnosis,
                        "the kernel was built without modules, and stap needs to load one",
                        "use bpftrace, or boot a kernel built with CONFIG_MODULES");
        return;
    }

    char *stap = path_find_command(root, "stap");
    if (stap == NULL)
        diagnosis_block(diagnosis, "stap is not installed", INSTALL("systemtap", "systemtap"));
    else
        check_runtime(root, stap, diagnosis);
    free(stap);

    if (!is_installed(root, "gcc") || !is_installed(root, "make"))
        diagnosis_block(diagnosis, "stap needs gcc and make", INSTALL("gcc make", "gcc make"));
    check_headers(root, diagnosis);
    check_modules(root, diagnosis);
    check_uprobes(root, diagnosis);
    check_stap_privileges(root, diagnosis);
}

void system_check_bpftrace(const char *root, struct diagnosis *diagnosis)
{
    if (!is_installed(root, "bpftrace"))
        diagnosis_block(diagnosis, "bpftrace is not installed", INSTALL("bpftrace", "bpftrace"));
    if (!exists(root, "/proc/sys/kernel/unprivileged_bpf_disabled"))
        diagnosis_block(diagnosis, "the kernel was built without BPF",
                        "boot a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
    check_uprobes(root, diagnosis);
    if (is_locked_down(root, "[confidentiality]"))
        diagnosis_block(diagnosis, "the kernel is locked down",
                        "boot with lockdown=integrity or none");

    if (!is_root(root))
        diagnosis_block(diagnosis, "bpftrace needs root", "run it through sudo");
    else if (!is_capable(root, CAP_SYS_ADMIN))
        diagnosis_block(diagnosis, "root may not attach probes here, as in a container",
                        "run bpftrace on the host, or give the container CAP_SYS_ADMIN");

    if (!mentions(root, "/proc/mounts", " tracefs ") &&
        !mentions(root, "/proc/mounts", " debugfs "))
        diagnosis_remark(diagnosis, "tracefs is not mounted, so bpftrace will complain as it ends",
                         "mount -t tracefs nodev /sys/kernel/tracing");
}
