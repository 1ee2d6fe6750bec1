#include "runtime/unwind/cache.h"

#include "base/hash.h"

_Atomic uint64_t memgc_unwind_cache[CACHE_SLOTS];

/* Entries that were pushed out. Without these, two frames of one hot stack that share a slot would
 * be decoded again by every walk. */
static _Atomic uint64_t victims[CACHE_SLOTS];

/* A hit compares only the middle bits of a key. Given those, this index determines the low bits, as
 * the index of the first table does. */
static _Atomic uint64_t *victim_slot(uint64_t key)
{
    uint64_t scrambled = hash_word(key & SHAPE_MISS) >> (64 - CACHE_INDEX_BITS);
    return &victims[(key ^ scrambled) % CACHE_SLOTS];
}

uint64_t memgc_unwind_cache_get(uint64_t key)
{
    uint64_t shape = cache_peek(key);
    /* Nothing has been pushed out of an empty slot, and to look would cost a page fault. */
    bool slot_is_empty = shape == key;
    if (shape & SHAPE_MISS && !slot_is_empty)
        shape = atomic_load_explicit(victim_slot(key), memory_order_relaxed) ^ key;
    return shape;
}

/* How many words below the CFA the rule saves its register, or -1 if it does something else. */
static int64_t slot_of(struct rule rule)
{
    if (rule.kind == RULE_UNCHANGED)
        return 0;
    return rule.kind == RULE_AT_CFA && rule.offset < 0 && rule.offset % 8 == 0 ? rule.offset / -8
                                                                               : -1;
}

static uint64_t reduce(const struct unwind_row *row)
{
    if (row->registers[REGISTER_RETURN].kind == RULE_UNDEFINED)
        return SHAPE_OUTERMOST;

    struct rule cfa = row->cfa;
    int64_t size = cfa.offset / 8;
    int64_t fp_slot = slot_of(row->registers[REGISTER_FP]);
    int64_t return_slot = slot_of(row->registers[REGISTER_RETURN]);
    if (cfa.kind != RULE_IS_REGISTER || (cfa.base != REGISTER_SP && cfa.base != REGISTER_FP) ||
        cfa.offset % 8 != 0 || size > UINT16_MAX ||
        row->registers[REGISTER_SP].kind != RULE_UNCHANGED)
        return SHAPE_MISS;
    /* A walk checks only that the frame is readable, so both slots must be inside it. */
    if (fp_slot < 0 || fp_slot > SHAPE_FP_SLOT || fp_slot > size || return_slot <= 0 ||
        return_slot > size || (uintptr_t)return_slot != arch_return_slot(fp_slot))
        return SHAPE_MISS;
    return (uint64_t)size << SHAPE_SIZE_SHIFT | (cfa.base == REGISTER_FP ? SHAPE_FROM_FP : 0) |
           fp_slot;
}

void memgc_unwind_cache_put(uint64_t key, const struct unwind_row *row)
{
    uint64_t shape = reduce(row);
    if (shape & SHAPE_MISS)
        return;
    uint64_t index = key % CACHE_SLOTS;
    uint64_t old =
        atomic_exchange_explicit(&memgc_unwind_cache[index], key ^ shape, memory_order_relaxed);
    if (old != 0)
        atomic_store_explicit(victim_slot((old & SHAPE_MISS) | index), old, memory_order_relaxed);
}
