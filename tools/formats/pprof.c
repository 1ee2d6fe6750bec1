/* pprof's profile.proto.
 *
 * Stores such as Pyroscope tell a heap profile from a CPU profile by its period type, so a file is
 * one or the other, laid out as the Go runtime's are. The fields of a message may come in any
 * order, which lets each string go out when it is first needed, and the samples stream.
 */
#include "tools/formats/pprof.h"

#include "base/hash.h"
#include "tools/analysis/locator.h"
#include "tools/formats/format.h"
#include "tools/formats/protobuf.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NS = 9,
    PROFILE_DURATION_NS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { VALUE_TYPE = 1, VALUE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { NAMED_MAPPING = 1, MAX_MEASURES = 3, FLUSH_BYTES = 256 * 1024 };

/* Each measure is two sample types: a count and an amount. */
static const struct sample_types {
    const char *count;
    const char *amount;
    const char *unit;
} types_of[] = {
    [MEASURE_ALLOCATED] = {"alloc_objects", "alloc_space", "bytes"},
    [MEASURE_LIVE] = {"inuse_objects", "inuse_space", "bytes"},
    [MEASURE_PEAK] = {"peak_objects", "peak_space", "bytes"},
    [MEASURE_PROMOTED] = {"promoted_objects", "promoted_space", "bytes"},
    [MEASURE_CPU] = {"samples", "cpu", "nanoseconds"},
};

struct profile {
    const struct analysis *analysis;
    const struct pprof_header *header;
    enum measure measures[MAX_MEASURES];
    size_t measure_count;
    struct weight sums[MAX_MEASURES]; /* of the samples so far */

    FILE *out;
    struct interner strings;
    struct map mappings; /* from a module to its id */
    struct protobuf pending;
    struct protobuf outer; /* scratch, for a field of the profile */
    struct protobuf inner; /* and for a field of that */
};

static void flush(struct profile *profile)
{
    fwrite(profile->pending.bytes, 1, profile->pending.size, profile->out);
    profile->pending.size = 0;
}

/* The index of a string in the table. pprof prints names as they are, so they are made safe for a
 * terminal. */
static uint32_t string_index(struct profile *profile, const char *text)
{
    size_t known = profile->strings.count;
    uint32_t index = intern(&profile->strings, text, strlen(text));
    if (index == known) {
        char *safe = text_escaped(text);
        protobuf_string(&profile->pending, PROFILE_STRING, safe);
        free(safe);
    }
    return index;
}

static void put_value_type(struct profile *profile, unsigned field, const char *type,
                           const char *unit)
{
    protobuf_number(&profile->outer, VALUE_TYPE, string_index(profile, type));
    protobuf_number(&profile->outer, VALUE_UNIT, string_index(profile, unit));
    protobuf_nest(&profile->pending, field, &profile->outer);
}

static void put_types(struct profile *profile)
{
    enum measure by = profile->header->by;
    if (by != MEASURE_CPU) {
        profile->measures[profile->measure_count++] = MEASURE_ALLOCATED;
        profile->measures[profile->measure_count++] = MEASURE_LIVE;
    }
    if (by != MEASURE_ALLOCATED && by != MEASURE_LIVE)
        profile->measures[profile->measure_count++] = by;

    for (size_t i = 0; i < profile->measure_count; i++) {
        const struct sample_types *types = &types_of[profile->measures[i]];
        put_value_type(profile, PROFILE_SAMPLE_TYPE, types->count, "count");
        put_value_type(profile, PROFILE_SAMPLE_TYPE, types->amount, types->unit);
    }
    protobuf_number(&profile->pending, PROFILE_DEFAULT_TYPE,
                    string_index(profile, types_of[by].amount));

    const struct weight *total =
        &profile->analysis->summary.weights[by == MEASURE_CPU ? by : MEASURE_ALLOCATED];
    double period = total->samples > 0 ? total->bytes / total->samples : 0;
    put_value_type(profile, PROFILE_PERIOD_TYPE, by == MEASURE_CPU ? "cpu" : "space",
                   types_of[by].unit);
    protobuf_number(&profile->pending, PROFILE_PERIOD, export_round(&(double){0}, period));
}

static void put_origin(struct profile *profile)
{
    const struct pprof_header *header = profile->header;
    protobuf_number(&profile->pending, PROFILE_TIME_NS, header->time_us * 1000);
    protobuf_number(&profile->pending, PROFILE_DURATION_NS, header->duration_us * 1000);
    uint64_t dropped =
        header->by == MEASURE_CPU ? header->drops.cpu_samples : header->drops.samples;
    if (dropped > 0) {
        char *comment = must_format("Samples that the recording dropped: %" PRIu64, dropped);
        protobuf_number(&profile->pending, PROFILE_COMMENT, string_index(profile, comment));
        free(comment);
    }

    /* The flags keep pprof from looking for the program to find names in it. */
    protobuf_number(&profile->outer, MAPPING_ID, NAMED_MAPPING);
    protobuf_number(&profile->outer, MAPPING_FILE, string_index(profile, header->program));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_number(&profile->outer, flag, true);
    protobuf_nest(&profile->pending, PROFILE_MAPPING, &profile->outer);
}

/* A module that has unnamed frames gets a mapping, with no flags, so that its build id can name
 * them. pprof takes a mapping from 0 to the highest address to hold the file's own addresses. */
static uint32_t mapping_of(struct profile *profile, const struct memgc_trace_module *module)
{
    uint32_t id = map_get(&profile->mappings, (uintptr_t)module);
    if (id)
        return id;
    id = NAMED_MAPPING + 1 + profile->mappings.table.count;
    map_set(&profile->mappings, (uintptr_t)module, id);
    protobuf_number(&profile->outer, MAPPING_ID, id);
    protobuf_number(&profile->outer, MAPPING_LIMIT, UINT64_MAX);
    protobuf_number(&profile->outer, MAPPING_FILE, string_index(profile, module->path));
    protobuf_number(&profile->outer, MAPPING_BUILD_ID, string_index(profile, module->build_id));
    protobuf_nest(&profile->pending, PROFILE_MAPPING, &profile->outer);
    return id;
}

/* Grafana Alloy tells stacks apart by their addresses alone, and takes differences between scrapes.
 * So a named frame needs an address that is the same in every profile. It is far above any offset
 * in a module, and positive for a store whose integers are signed. */
static uint64_t made_up_address(const struct frame *frame)
{
    uint64_t hash = hash_bytes(frame->function, strlen(frame->function));
    hash = hash_number(hash_word(hash) + hash_bytes(frame->file, strlen(frame->file)));
    return hash_number(hash_word(hash) + frame->line) >> 2 | UINT64_C(1) << 62;
}

static const struct code_address *unnamed_address(const struct profile *profile,
                                                  const struct frame *frame)
{
    const struct code_address *address =
        locator_unnamed(profile->analysis->locator, frame->function, frame->file);
    return address && address->offset != 0 ? address : NULL;
}

/* How many unnamed frames have each offset. Those of different modules may have the same. */
static struct map count_offsets(const struct profile *profile)
{
    const struct stacks *stacks = &profile->analysis->stacks;
    struct map counts = {0};
    for (frame_id id = 0; id < stacks->frame_count; id++) {
        const struct code_address *address = unnamed_address(profile, &stacks->frames[id]);
        if (address)
            map_set(&counts, address->offset, map_get(&counts, address->offset) + 1);
    }
    return counts;
}

/* A frame's location has the frame's id plus one. Functions get no system name, because pprof
 * shortens the name of one that has. */
static void put_locations(struct profile *profile)
{
    const struct stacks *stacks = &profile->analysis->stacks;
    struct map functions = {0}, offsets = count_offsets(profile);
    for (frame_id id = 0; id < stacks->frame_count; id++) {
        const struct frame *frame = &stacks->frames[id];
        uint64_t name = string_index(profile, frame->function);
        uint64_t file = string_index(profile, frame->file);
        uint32_t function = map_get(&functions, name << 32 | file);
        if (!function) {
            function = functions.table.count + 1;
            map_set(&functions, name << 32 | file, function);
            protobuf_number(&profile->outer, FUNCTION_ID, function);
            protobuf_number(&profile->outer, FUNCTION_NAME, name);
            protobuf_number(&profile->outer, FUNCTION_FILE, file);
            protobuf_nest(&profile->pending, PROFILE_FUNCTION, &profile->outer);
        }

        const struct code_address *address = unnamed_address(profile, frame);
        if (address && map_get(&offsets, address->offset) > 1)
            address = NULL;
        uint32_t mapping = address ? mapping_of(profile, address->module) : NAMED_MAPPING;
        protobuf_number(&profile->outer, LOCATION_ID, id + 1);
        protobuf_number(&profile->outer, LOCATION_MAPPING, mapping);
        protobuf_number(&profile->outer, LOCATION_ADDRESS,
                        address ? address->offset : made_up_address(frame));
        protobuf_number(&profile->inner, LINE_FUNCTION, function);
        protobuf_number(&profile->inner, LINE_NUMBER, frame->line);
        protobuf_nest(&profile->outer, LOCATION_LINE, &profile->inner);
        protobuf_nest(&profile->pending, PROFILE_LOCATION, &profile->outer);
    }
    map_free(&functions);
    map_free(&offsets);
}

static void put_label(struct profile *profile, const char *key, const char *value)
{
    protobuf_number(&profile->inner, LABEL_KEY, string_index(profile, key));
    protobuf_number(&profile->inner, LABEL_TEXT, string_index(profile, value));
    protobuf_nest(&profile->outer, SAMPLE_LABEL, &profile->inner);
}

/* A key should have one value, so the program's own labels displace "type" and "thread". */
static void put_labels(struct profile *profile, const struct row *row)
{
    if (!row->thread) /* it is a sum over threads, types and labels */
        return;
    const char *type = row->type;
    const char *thread = row->thread->name;
    for (size_t i = 0; i < row->labels->count; i++) {
        const struct memgc_trace_label *label = &row->labels->labels[i];
        put_label(profile, label->key, label->value);
        if (strcmp(label->key, "type") == 0)
            type = NULL;
        if (strcmp(label->key, "thread") == 0)
            thread = NULL;
    }
    if (type)
        put_label(profile, "type", type);
    if (thread)
        put_label(profile, "thread", thread);
}

static bool has_samples(const struct profile *profile, const struct row *row)
{
    for (size_t i = 0; i < profile->measure_count; i++) {
        const struct weight *weight = &row->weights[profile->measures[i]];
        if (weight->samples != 0 || weight->bytes != 0)
            return true;
    }
    return false;
}

/* Only a capped profile of a change has values below zero, and its values are whole. */
static uint64_t round_value(double *sum, double value)
{
    return value <= -1 ? -export_round(&(double){0}, -value) : export_round(sum, value);
}

static void put_sample(struct profile *profile, const struct row *row)
{
    const struct stack *nodes = profile->analysis->stacks.nodes;
    for (stack_id stack = row->stack; stack != STACK_ROOT; stack = nodes[stack].parent)
        protobuf_varint(&profile->inner, nodes[stack].frame + 1);
    protobuf_nest(&profile->outer, SAMPLE_LOCATIONS, &profile->inner);

    for (size_t i = 0; i < profile->measure_count; i++) {
        const struct weight *weight = &row->weights[profile->measures[i]];
        double count = profile->measures[i] == MEASURE_CPU ? weight->samples : weight->objects;
        protobuf_varint(&profile->inner, round_value(&profile->sums[i].objects, count));
        protobuf_varint(&profile->inner, round_value(&profile->sums[i].bytes, weight->bytes));
    }
    protobuf_nest(&profile->outer, SAMPLE_VALUES, &profile->inner);

    put_labels(profile, row);
    protobuf_nest(&profile->pending, PROFILE_SAMPLE, &profile->outer);
}

void pprof_write(FILE *out, const struct analysis *analysis, const struct pprof_header *header)
{
    struct profile profile = {.analysis = analysis, .header = header, .out = gzip_open(out)};
    string_index(&profile, ""); /* the table must begin with it */
    put_types(&profile);
    put_origin(&profile);
    put_locations(&profile);
    for (size_t i = 0; i < analysis->row_count; i++) {
        if (profile.pending.size >= FLUSH_BYTES)
            flush(&profile);
        if (has_samples(&profile, &analysis->rows[i]))
            put_sample(&profile, &analysis->rows[i]);
    }
    flush(&profile);
    fclose(profile.out);

    interner_free(&profile.strings);
    map_free(&profile.mappings);
    free(profile.pending.bytes);
    free(profile.outer.bytes);
    free(profile.inner.bytes);
}

/* The most that each thing takes, with its tags and lengths, and without its strings. */
enum {
    STRING_BYTES = 4,
    FRAME_BYTES = 66,    /* a location and a function */
    MAPPING_BYTES = 160, /* with its build id */
    CALL_BYTES = 3,      /* enough for two million frames */
    SAMPLE_BYTES = 10 + 2 * MAX_MEASURES * 10,
    LABEL_BYTES = 12,
};

static size_t string_bytes(const char *text)
{
    char *safe = text_escaped(text);
    size_t bytes = STRING_BYTES + strlen(safe);
    free(safe);
    return bytes;
}

static size_t frame_bytes(const struct frame *frame)
{
    return FRAME_BYTES + string_bytes(frame->function) + string_bytes(frame->file) +
           (strstr(frame->function, "+0x") ? MAPPING_BYTES : 0);
}

static size_t call_bytes(const struct frame *frame)
{
    (void)frame;
    return CALL_BYTES;
}

static size_t label_bytes(const char *key, const char *value)
{
    return value ? LABEL_BYTES + string_bytes(key) + string_bytes(value) : 0;
}

static size_t row_bytes(const struct row *row)
{
    if (!row->thread)
        return SAMPLE_BYTES;
    size_t bytes =
        SAMPLE_BYTES + label_bytes("type", row->type) + label_bytes("thread", row->thread->name);
    for (size_t i = 0; i < row->labels->count; i++)
        bytes += label_bytes(row->labels->labels[i].key, row->labels->labels[i].value);
    return bytes;
}

const struct profile_format pprof_format = {frame_bytes, call_bytes, row_bytes, false};

/* The time that the files cover, since the epoch, as far as it passes the filter. */
struct coverage {
    const struct export_job *job;
    uint64_t start_us, end_us;
    uint64_t first_us; /* when the earliest file began, whatever the filter says */
    const char *program;
};

static void cover_file(void *context)
{
    struct coverage *coverage = context;
    const struct file_summary *file = &coverage->job->analysis->file;
    if (!coverage->program || file->info.start_us < coverage->first_us) {
        coverage->first_us = file->info.start_us;
        coverage->program = file->info.executable;
    }
    /* The user's times count from the start of the run. */
    uint64_t since_us = file->process->since_run_us, run_us = file->info.start_us - since_us;
    const struct filter *filter = coverage->job->filter;
    struct bounds asked = filter ? filter->time_us : (struct bounds){0, UINT64_MAX};
    uint64_t from_us = MAX(asked.least, since_us + file->window_us);
    uint64_t to_us = MIN(asked.most, since_us + file->now_us);
    if (from_us <= to_us) {
        coverage->start_us = MIN(coverage->start_us, run_us + from_us);
        coverage->end_us = MAX(coverage->end_us, run_us + to_us);
    }
}

/* Parca takes a profile that has a duration for a change, and shows it as a rate. Pyroscope
 * refuses one that is dated over an hour ago, so a heap profile is dated at its end, as Go's are.
 */
static struct pprof_header make_header(const struct coverage *coverage)
{
    const struct export_job *job = coverage->job;
    struct pprof_header header = {.by = job->by,
                                  .program = coverage->program ? coverage->program : "",
                                  .time_us = coverage->first_us,
                                  .drops = job->analysis->summary.drops};
    if (coverage->start_us > coverage->end_us)
        return header;
    header.time_us = job->by == MEASURE_CPU ? coverage->start_us : coverage->end_us;
    if (job->by != MEASURE_LIVE && job->by != MEASURE_PEAK)
        header.duration_us =
            MIN(coverage->end_us - coverage->start_us, job->analysis->summary.duration_us);
    return header;
}

void export_pprof(struct export_job *job)
{
    static const struct observer observer = {.file_ended = cover_file};
    struct coverage coverage = {.job = job, .start_us = UINT64_MAX};
    analysis_observe(job->analysis, &observer, &coverage);
    if (!job->read(job))
        return;

    const struct pprof_header header = make_header(&coverage);
    unsigned heap = job->by == MEASURE_CPU ? 0 : 1U << MEASURE_ALLOCATED | 1U << MEASURE_LIVE;
    struct capped_profile capped = {.format = &pprof_format};
    pprof_write(job->out, export_within_cap(job, &capped, heap | 1U << job->by), &header);
    capped_profile_free(&capped);
}
