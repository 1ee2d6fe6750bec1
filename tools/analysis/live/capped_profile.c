#include "tools/analysis/live/capped_profile.h"

#include "base/hash.h"
#include "tools/analysis/locator.h"
#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For the row of "<merged>" alone, and for what a format writes besides its rows. */
enum { RESERVED_BYTES = PROFILE_LEAST_BYTES / 2 };

/* The parts of the room that whole stacks may take; the rest is for sites. A lasting profile gives
 * more than the smaller part only to a stack that stands out among those added with it. */
static const double whole_share = 0.75, lasting_share = 0.5;
static const double notable_share = 0.01, notable_samples = 10;

/* What is known of a frame or a stack of the source. Rows are keyed by hashes of their names, which
 * are the same in every source. */
struct item {
    uint64_t hash;
    size_t call_bytes;  /* of a stack: of all its frames */
    size_t frame_bytes; /* of a frame; 0 once it has been paid for */
    uint32_t copy;      /* a stack's id in the profile, or a frame's plus one; 0 if it has none */
};

/* The rows of the source that the format cannot tell apart. */
struct candidate {
    uint64_t key;
    double share; /* the sum of its shares of the measures */
    double samples;
    uint32_t index;
    uint32_t row; /* the first */
};

struct addition {
    struct capped_profile *profile;
    const struct analysis *source;
    unsigned measures;
    double totals[MEASURE_COUNT]; /* of the rows, which a summary may exceed */
    struct item *frames, *stacks;
    struct candidate *candidates;
    size_t candidate_count;
    uint32_t *candidate_of; /* by row: an index plus one, or 0 if it has nothing to add */
    stack_id *pending;
    size_t pending_capacity;
};

struct room {
    double stacks, bytes;
};

static const struct frame merged_frame = {.function = PROFILE_MERGED, .file = ""};

static uint64_t combine(uint64_t first, uint64_t second)
{
    return hash_number(hash_word(first) + second);
}

static uint64_t hash_frame(const struct capped_profile *profile, const struct frame *frame)
{
    uint64_t hash = hash_bytes(frame->function, strlen(frame->function));
    if (profile->format->has_only_functions)
        return hash;
    return combine(combine(hash, hash_bytes(frame->file, strlen(frame->file))), frame->line);
}

/* What of a row the format can show. */
static struct row origin_of(const struct capped_profile *profile, const struct row *row)
{
    if (profile->format->has_only_functions)
        return (struct row){0};
    return (struct row){.type = row->type, .thread = row->thread, .labels = row->labels};
}

static uint64_t key_of(uint64_t stack_hash, const struct row *origin)
{
    return combine(stack_hash, row_tags_hash(origin));
}

static void measure_stacks(struct addition *addition)
{
    const struct capped_profile *profile = addition->profile;
    const struct stacks *stacks = &addition->source->stacks;
    addition->frames = must_alloc(stacks->frame_count, sizeof *addition->frames);
    for (frame_id id = 0; id < stacks->frame_count; id++) {
        const struct frame *frame = &stacks->frames[id];
        addition->frames[id] = (struct item){.hash = hash_frame(profile, frame),
                                             .call_bytes = profile->format->call_bytes(frame),
                                             .frame_bytes = profile->format->frame_bytes(frame)};
    }
    addition->stacks = must_alloc(stacks->node_count, sizeof *addition->stacks);
    for (stack_id id = STACK_ROOT + 1; id < stacks->node_count; id++) {
        const struct item *parent = &addition->stacks[stacks->nodes[id].parent];
        const struct item *frame = &addition->frames[stacks->nodes[id].frame];
        addition->stacks[id] = (struct item){.hash = combine(parent->hash, frame->hash),
                                             .call_bytes = parent->call_bytes + frame->call_bytes};
    }
}

static struct candidate weigh(const struct addition *addition, const struct row *row)
{
    struct candidate weighed = {0};
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct weight *weight = &row->weights[measure];
        if (addition->measures >> measure & 1 && weight->samples > 0) {
            weighed.samples += weight->samples;
            weighed.share += fmax(weight->bytes / addition->totals[measure], 0);
        }
    }
    return weighed;
}

static void find_candidates(struct addition *addition)
{
    const struct analysis *source = addition->source;
    struct map by_key = {0};
    addition->candidates = must_alloc(source->row_count, sizeof *addition->candidates);
    addition->candidate_of = must_alloc(source->row_count, sizeof *addition->candidate_of);
    for (uint32_t i = 0; i < source->row_count; i++) {
        const struct row *row = &source->rows[i];
        struct candidate weighed = weigh(addition, row);
        if (weighed.samples == 0)
            continue;
        const struct row origin = origin_of(addition->profile, row);
        uint64_t key = key_of(addition->stacks[row->stack].hash, &origin);
        uint32_t number = map_get(&by_key, key);
        if (number == 0) {
            number = ++addition->candidate_count;
            map_set(&by_key, key, number);
            addition->candidates[number - 1] =
                (struct candidate){.key = key, .index = number - 1, .row = i};
        }
        addition->candidates[number - 1].share += weighed.share;
        addition->candidates[number - 1].samples += weighed.samples;
        addition->candidate_of[i] = number;
    }
    map_free(&by_key);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->index, b->index);
}

static frame_id add_frame(struct capped_profile *profile, const struct frame *frame)
{
    struct stacks *stacks = &profile->sum.stacks;
    size_t known = stacks->frame_count;
    frame_id id = profile->format->has_only_functions
                      ? stacks_frame(stacks, frame->function, "", 0)
                      : stacks_frame(stacks, frame->function, frame->file, frame->line);
    if (id == known)
        profile->bytes += profile->format->frame_bytes(frame);
    return id;
}

static frame_id copy_frame(struct addition *addition, frame_id id)
{
    struct item *item = &addition->frames[id];
    const struct frame *frame = &addition->source->stacks.frames[id];
    if (item->copy == 0) {
        item->copy = add_frame(addition->profile, frame) + 1;
        item->frame_bytes = 0;
        locator_copy_unnamed(&addition->profile->sum.locator, addition->source->locator,
                             frame->function, frame->file);
    }
    return item->copy - 1;
}

static stack_id copy_stack(struct addition *addition, stack_id stack)
{
    const struct stack *nodes = addition->source->stacks.nodes;
    size_t length = 0;
    for (; stack != STACK_ROOT && !addition->stacks[stack].copy; stack = nodes[stack].parent)
        APPEND(addition->pending, length, addition->pending_capacity, stack);
    stack_id copy = addition->stacks[stack].copy;
    while (length > 0) {
        stack = addition->pending[--length];
        frame_id frame = copy_frame(addition, nodes[stack].frame);
        copy = addition->stacks[stack].copy =
            stacks_push(&addition->profile->sum.stacks, copy, frame);
    }
    return copy;
}

/* Returns its index plus one, as `rows_by_key` does. */
static uint32_t add_row(struct capped_profile *profile, uint64_t key, struct row row,
                        size_t call_bytes)
{
    struct analysis *sum = &profile->sum;
    APPEND(sum->rows, sum->row_count, profile->row_capacity, row);
    profile->bytes += call_bytes + profile->format->row_bytes(&row);
    map_set(&profile->rows_by_key, key, sum->row_count);
    return sum->row_count;
}

static bool has_room(const struct capped_profile *profile, struct room room, size_t stacks,
                     size_t bytes)
{
    return (double)(profile->sum.row_count + stacks) <= room.stacks &&
           (double)(profile->bytes + bytes) <= room.bytes;
}

/* Returns 0 if there is no room. */
static uint32_t place_whole(struct addition *addition, const struct candidate *candidate,
                            struct room room)
{
    struct capped_profile *profile = addition->profile;
    stack_id stack = addition->source->rows[candidate->row].stack;
    struct row row = origin_of(profile, &addition->source->rows[candidate->row]);
    size_t call_bytes = addition->stacks[stack].call_bytes;
    size_t bytes = call_bytes + profile->format->row_bytes(&row);
    const struct stack *nodes = addition->source->stacks.nodes;
    for (stack_id at = stack; at != STACK_ROOT && !addition->stacks[at].copy;
         at = nodes[at].parent) {
        bytes += addition->frames[nodes[at].frame].frame_bytes;
        if (!has_room(profile, room, 1, bytes))
            return 0;
    }
    if (!has_room(profile, room, 1, bytes))
        return 0;
    row = row_tags_copy(&profile->tags, &row);
    row.stack = copy_stack(addition, stack);
    return add_row(profile, candidate->key, row, call_bytes);
}

static uint32_t place_merged(struct addition *addition, const struct candidate *candidate,
                             struct room room)
{
    struct capped_profile *profile = addition->profile;
    const struct analysis *source = addition->source;
    frame_id site_id = source->stacks.nodes[source->rows[candidate->row].stack].frame;
    const struct item *site = &addition->frames[site_id];
    struct row row = {0};
    uint64_t hash = combine(0, hash_frame(profile, &merged_frame));
    uint64_t key = key_of(combine(hash, site->hash), &row);
    uint32_t number = map_get(&profile->rows_by_key, key);
    if (number)
        return number;

    struct stacks *stacks = &profile->sum.stacks;
    row.stack = stacks_push(stacks, STACK_ROOT, add_frame(profile, &merged_frame));
    size_t call_bytes = profile->format->call_bytes(&merged_frame);
    size_t bytes = call_bytes + site->call_bytes + site->frame_bytes;
    if (has_room(profile, room, 1, bytes + profile->format->row_bytes(&row))) {
        row.stack = stacks_push(stacks, row.stack, copy_frame(addition, site_id));
        return add_row(profile, key, row, call_bytes + site->call_bytes);
    }
    key = key_of(hash, &row);
    number = map_get(&profile->rows_by_key, key);
    return number ? number : add_row(profile, key, row, call_bytes);
}

static bool all_fit(const struct addition *addition, struct room room)
{
    const struct capped_profile *profile = addition->profile;
    size_t bytes = 0, stacks = 0;
    for (frame_id id = 0; id < addition->source->stacks.frame_count; id++)
        bytes += addition->frames[id].frame_bytes;
    for (size_t i = 0; i < addition->candidate_count; i++) {
        if (map_get(&profile->rows_by_key, addition->candidates[i].key))
            continue;
        const struct row *row = &addition->source->rows[addition->candidates[i].row];
        bytes += addition->stacks[row->stack].call_bytes + profile->format->row_bytes(row);
        stacks++;
    }
    return has_room(profile, room, stacks, bytes);
}

static struct room part_of(struct room from, struct room to, double share)
{
    return (struct room){from.stacks + share * (to.stacks - from.stacks),
                         from.bytes + share * (to.bytes - from.bytes)};
}

/* Returns a new array of each candidate's row, plus one. */
static uint32_t *place_candidates(struct addition *addition, bool keeps_all)
{
    struct capped_profile *profile = addition->profile;
    const struct room all = {profile->cap.stacks ? (double)profile->cap.stacks : INFINITY,
                             profile->cap.bytes ? (double)profile->cap.bytes - RESERVED_BYTES
                                                : INFINITY};
    const struct room for_sites = {all.stacks - 1, all.bytes};
    struct room used = {(double)profile->sum.row_count, (double)profile->bytes};
    struct room for_any = part_of(used, for_sites, whole_share), for_notable = for_any;
    if (profile->is_lasting) {
        for_any = part_of((struct room){0}, for_sites, lasting_share);
        for_notable = part_of((struct room){0}, for_sites, whole_share);
    }
    if (keeps_all || (!profile->is_lasting && all_fit(addition, all)))
        for_any = for_notable = (struct room){INFINITY, INFINITY};

    SORT(addition->candidates, addition->candidate_count, compare_candidates);
    uint32_t *places = must_alloc(addition->candidate_count, sizeof *places);
    for (size_t i = 0; i < addition->candidate_count; i++) {
        const struct candidate *candidate = &addition->candidates[i];
        bool is_notable =
            candidate->share >= notable_share && candidate->samples >= notable_samples;
        uint32_t *place = &places[candidate->index];
        *place = map_get(&profile->rows_by_key, candidate->key);
        if (!*place)
            *place = place_whole(addition, candidate, is_notable ? for_notable : for_any);
        if (!*place)
            *place = place_merged(addition, candidate, for_sites);
    }
    return places;
}

/* Rounds the next term of a sum, such that the rounded terms add up to the rounded sum. */
static double round_term(double *sum, double term)
{
    double before = rint(*sum);
    *sum += fmin(term, 0x1p62);
    return rint(*sum) - before;
}

static void credit(struct capped_profile *profile, uint32_t row, enum measure measure,
                   const struct weight *weight, int sign)
{
    struct weight *unrounded = &profile->unrounded[measure];
    const struct weight term = {.samples = sign * weight->samples,
                                .bytes = round_term(&unrounded->bytes, sign * weight->bytes),
                                .objects = round_term(&unrounded->objects, sign * weight->objects),
                                .variance = weight->variance};
    weight_add(&profile->sum.rows[row].weights[measure], &term);
    weight_add(&profile->sum.summary.weights[measure], &term);
}

/* Returns whether there is anything to add. */
static bool find_totals(struct addition *addition)
{
    double samples = 0;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        for (size_t i = 0; addition->measures >> measure & 1 && i < addition->source->row_count;
             i++) {
            const struct weight *weight = &addition->source->rows[i].weights[measure];
            addition->totals[measure] += weight->bytes;
            samples += weight->samples;
        }
    }
    return samples > 0;
}

static void add(struct addition addition, int sign, bool keeps_all)
{
    if (!find_totals(&addition))
        return;
    measure_stacks(&addition);
    find_candidates(&addition);
    uint32_t *places = place_candidates(&addition, keeps_all);
    for (size_t i = 0; i < addition.source->row_count; i++) {
        uint32_t number = addition.candidate_of[i];
        for (int measure = 0; number && measure < MEASURE_COUNT; measure++)
            if (addition.measures >> measure & 1)
                credit(addition.profile, places[number - 1] - 1, measure,
                       &addition.source->rows[i].weights[measure], sign);
    }
    free(places);
    free(addition.frames);
    free(addition.stacks);
    free(addition.candidates);
    free(addition.candidate_of);
    free(addition.pending);
}

void capped_profile_add(struct capped_profile *profile, const struct analysis *source,
                        unsigned measures, int sign)
{
    add((struct addition){.profile = profile, .source = source, .measures = measures}, sign, false);
}

void capped_profile_copy(struct capped_profile *profile, const struct capped_profile *source)
{
    add((struct addition){.profile = profile, .source = &source->sum, .measures = ~0U}, 1, true);
}

void capped_profile_free(struct capped_profile *profile)
{
    stacks_free(&profile->sum.stacks);
    if (profile->sum.locator)
        locator_destroy(profile->sum.locator);
    free(profile->sum.rows);
    map_free(&profile->rows_by_key);
    row_tags_free(&profile->tags);
}
