#include "tools/support/areas.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

struct areas areas_of_text(FILE *text)
{
    return (struct areas){.text = text};
}

/* The other lines begin with a capital. */
static bool is_heading(const char *line)
{
    return line[strspn(line, "0123456789abcdef")] == '-';
}

static void take_name(struct area *area, char *name)
{
    static const char remark[] = " (deleted)";
    char *end = name + strcspn(name, "\n");
    area->is_deleted = (size_t)(end - name) > strlen(remark) &&
                       strncmp(end - strlen(remark), remark, strlen(remark)) == 0;
    *(area->is_deleted ? end - strlen(remark) : end) = '\0';
    area->name = name;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME" */
static void take_heading(struct area *area, char *at)
{
    *area = (struct area){.span.start = strtoull(at, &at, 16)};
    area->span.end = strtoull(at + 1, &at, 16);
    at += strspn(at, " ");
    size_t letters = strcspn(at, " ");
    area->is_readable = memchr(at, 'r', letters);
    area->is_writable = memchr(at, 'w', letters);
    area->is_executable = memchr(at, 'x', letters);
    area->is_shared = memchr(at, 's', letters);
    area->offset = strtoull(at + letters, &at, 16);
    unsigned long major = strtoul(at, &at, 16);
    area->device = makedev(major, strtoul(at + strspn(at, ":"), &at, 16));
    area->inode = strtoull(at, &at, 10);
    take_name(area, at + strspn(at, " "));
}

static void add_figure(const char *line, const char *key, uint64_t *bytes)
{
    if (strncmp(line, key, strlen(key)) == 0)
        *bytes += strtoull(line + strlen(key), NULL, 10) * 1024;
}

/* Reads up to the next heading, and gives the figures on the way to `area`. */
static void read_on(struct areas *areas, struct area *area)
{
    areas->has_next = false;
    while (areas->text && getline(&areas->next.text, &areas->next.capacity, areas->text) > 0) {
        const char *line = areas->next.text;
        areas->has_next = is_heading(line);
        if (areas->has_next)
            return;
        if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            area->is_unforked = strstr(line, " dc") || strstr(line, " wf");
            area->is_device = strstr(line, " io") || strstr(line, " pf");
            area->may_be_written = strstr(line, " mw");
            area->has_small_pages = strstr(line, " nh");
        }
        add_figure(line, "Rss:", &area->rss_bytes);
        add_figure(line, "Pss:", &area->pss_bytes);
        add_figure(line, "Anonymous:", &area->anonymous_bytes);
        add_figure(line, "Swap:", &area->swap_bytes);
        add_figure(line, "Shared_Hugetlb:", &area->hugetlb_bytes);
        add_figure(line, "Private_Hugetlb:", &area->hugetlb_bytes);
    }
}

bool areas_next(struct areas *areas, struct area *area)
{
    if (!areas->heading.text)
        read_on(areas, &(struct area){0});
    if (!areas->has_next)
        return false;
    struct areas_line spare = areas->heading;
    areas->heading = areas->next;
    areas->next = spare;
    take_heading(area, areas->heading.text);
    read_on(areas, area);
    return true;
}

void areas_close(struct areas *areas)
{
    if (areas->text)
        fclose(areas->text);
    free(areas->heading.text);
    free(areas->next.text);
}
