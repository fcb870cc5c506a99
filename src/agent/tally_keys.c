#include "agent/tally_keys.h"

enum { SLOTS_TRIED = 256, KEY_ALIGNMENT = _Alignof(struct tally_key) };

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * HASH_MULTIPLIER;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_of(const struct tally_key *head, const uint8_t *payload)
{
    uint64_t hash = mix(HASH_MULTIPLIER, head->parent), rest = head->size;
    uint32_t at = 0;
    for (; at + sizeof hash <= head->size; at += sizeof hash)
        hash = mix(hash, word_at(payload + at));
    for (; at < head->size; at++)
        rest = rest << 8 | payload[at];
    return (uint32_t)mix(hash, rest);
}

static bool has_key(const struct agent *agent, uint32_t number, const struct tally_key *head,
                    const uint8_t *payload)
{
    const struct tally_area *area = (const struct tally_area *)agent->tally_area;
    // The chunks follow the keys, so a key that runs past their end can still be read.
    uint32_t offset = area->key_offsets[number] &
                      (tally_key_room((uint32_t)agent->settings.tally_bytes) - KEY_ALIGNMENT);
    const struct tally_key *key = (const struct tally_key *)(area->keys + offset);
    if (key->hash != head->hash || key->parent != head->parent || key->size != head->size ||
        key->is_at_return != head->is_at_return || key->is_unavailable != head->is_unavailable)
        return false;
    uint32_t at = 0;
    while (at + sizeof(uint64_t) <= head->size &&
           word_at(key->payload + at) == word_at(payload + at))
        at += sizeof(uint64_t);
    while (at < head->size && key->payload[at] == payload[at])
        at++;
    return at == head->size;
}

// Returns its number plus one, or 0.
static SELDOM uint32_t store_key(const struct agent *agent, const struct tally_key *head,
                                 const uint8_t *payload)
{
    struct tally_area *area = (struct tally_area *)agent->tally_area;
    uint32_t room = tally_key_room((uint32_t)agent->settings.tally_bytes);
    uint32_t size =
        ((uint32_t)sizeof *head + head->size + KEY_ALIGNMENT - 1) & ~(KEY_ALIGNMENT - 1U);
    if (load_relaxed(&area->key_count) >= TALLY_MAX_KEYS || load_relaxed(&area->key_bytes) >= room)
        return 0;
    uint32_t end = add_atomic(&area->key_bytes, size), count = add_atomic(&area->key_count, 1);
    if (end > room || end < size || count - 1 >= TALLY_MAX_KEYS)
        return 0;
    struct tally_key *key = (struct tally_key *)(area->keys + end - size);
    *key = *head;
    runtime_copy(key->payload, payload, head->size);
    area->key_offsets[count - 1] = end - size;
    return count;
}

uint32_t tally_keys_find(const struct agent *agent, struct tally_key *head, const uint8_t *payload)
{
    struct tally_area *area = (struct tally_area *)agent->tally_area;
    head->hash = hash_of(head, payload);
    uint32_t stored = 0;
    for (uint32_t step = 0; step < SLOTS_TRIED; step++) {
        uint32_t *slot = &area->key_table[(head->hash + step) % (2 * TALLY_MAX_KEYS)];
        if (!load_relaxed(slot)) {
            stored = stored ? stored : store_key(agent, head, payload);
            if (!stored)
                return 0;
            swap_atomic(slot, 0, stored);
        }
        uint32_t number = (load_acquire(slot) - 1) % TALLY_MAX_KEYS; // pairs with that swap
        if (has_key(agent, number, head, payload))
            return TALLY_FIRST_KEY + number;
    }
    return 0;
}
