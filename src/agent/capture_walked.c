// Stores the elements of a container that is walked (agent/walk.h).
//
// graft takes none of the program's locks, and links that agree prove little while another thread
// is at work: a node may go once it has been read. So a container is read twice, with all that it
// holds, and counts only if both readings are the same.
#include "agent/capture_state.h"
#include "agent/walk.h"

enum { HEAD_BYTES = sizeof(uint8_t) + sizeof(uint32_t), WASTED_BYTES_PER_STEP = 4 };

static uint32_t store_at(struct capture *capture, program_ref reference, uint64_t address)
{
    const struct program_layout *layout = evaluate_follow(capture->evaluation, reference);
    struct fetched object = fetch_all(&capture->evaluation->fetch, address, layout->span);
    if (object.state == VALUE_OK)
        capture_value(capture, layout, (struct value_object){object.bytes, address});
    return object.state;
}

static uint32_t store_element(struct capture *capture, struct walker *walker, program_ref reference)
{
    const struct program_layout *element = evaluate_follow(capture->evaluation, reference);
    const uint64_t *found = &walker->variables[WALKED_ELEMENT];
    program_ref apart = walker->walk->exprs[WALK_VALUE];
    if (walker->walk->is_computed) {
        capture_value(capture, element, (struct value_object){(const uint8_t *)found, 0});
        return VALUE_OK;
    }
    if (!apart || element->kind != LAYOUT_STRUCT)
        return store_at(capture, reference, *found);
    const struct program_member *members = evaluate_follow(capture->evaluation, element->members);
    uint64_t value = walk_evaluate(capture->evaluation, walker, apart);
    uint32_t state = walker->state;
    for (uint32_t i = 0; i < element->count && state == VALUE_OK; i++)
        state = store_at(capture, members[i].layout, i ? value : *found);
    return state;
}

// Takes back whatever has been stored since `before`, unless the state says that it is good.
// That costs steps, since the payload's room no longer bounds the work.
static void finish(struct capture *capture, struct capture before, uint32_t state, uint32_t count)
{
    if (state > VALUE_CUT) {
        uint32_t *left = &capture->evaluation->steps_left;
        *left -= (uint32_t)runtime_min(*left,
                                       (uint64_t)(capture->at - before.at) / WASTED_BYTES_PER_STEP);
        *capture = before;
        capture->at += HEAD_BYTES;
        count = 0;
    }
    *before.at = (uint8_t)state;
    __builtin_memcpy(before.at + 1, &count, sizeof count);
}

static void store_once(struct capture *capture, const struct program_layout *layout,
                       struct value_object container)
{
    struct evaluation *evaluation = capture->evaluation;
    const struct program_layout *element = evaluate_follow(evaluation, layout->element);
    uint32_t least = element->least ? element->least : 1, count = 0;
    struct capture before = *capture;
    capture->at += HEAD_BYTES;
    struct walker walker;
    walk_start(evaluation, evaluate, &walker, evaluate_follow(evaluation, layout->walk), container);
    while (walk_next(evaluation, &walker)) {
        if (count == layout->count || least > capture->slack) {
            walker.state = VALUE_CUT;
            break;
        }
        uint32_t mark = evaluation->fetch.used;
        capture->slack -= least;
        walker.state = store_element(capture, &walker, layout->element);
        fetch_release(&evaluation->fetch, mark);
        count++;
    }
    finish(capture, before, walker.state, count);
}

static uint64_t digest(const uint8_t *at, const uint8_t *end)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t sum = (uint64_t)(end - at);
    for (uint64_t word; end - at >= (long)sizeof word; at += sizeof word) {
        __builtin_memcpy(&word, at, sizeof word);
        sum = (sum ^ word) * odd;
        sum ^= sum >> 32;
    }
    while (at < end)
        sum = (sum ^ *at++) * odd;
    return sum;
}

// Takes a new look at the container itself too, and returns a digest of what it has stored.
static uint64_t store_afresh(struct capture *capture, const struct program_layout *layout,
                             struct value_object container)
{
    struct fetch *fetch = &capture->evaluation->fetch;
    uint8_t *start = capture->at;
    uint32_t mark = fetch->used;
    struct fetched fresh = {container.bytes, layout->span, VALUE_OK};
    fetch_forget(fetch);
    if (container.address)
        fresh = fetch_all(fetch, container.address, layout->span);
    if (fresh.state == VALUE_OK)
        store_once(capture, layout, (struct value_object){fresh.bytes, container.address});
    else
        finish(capture, *capture, fresh.state, 0);
    fetch_release(fetch, mark);
    return digest(start, capture->at);
}

void capture_walked(struct capture *capture, const struct program_layout *layout,
                    struct value_object object)
{
    if (capture->is_walking) {
        store_once(capture, layout, object);
        return;
    }
    if (!fetch_go_eager(&capture->evaluation->fetch)) {
        finish(capture, *capture, VALUE_PENDING, 0);
        return;
    }
    capture->is_walking = true;
    struct capture before = *capture;
    uint32_t *left = &capture->evaluation->steps_left;
    uint32_t allowed = (uint32_t)runtime_min(WALK_MOST_STEPS, (uint32_t)WALK_MOST_PAYLOAD_STEPS -
                                                                  capture->steps_taken);
    *left = allowed;
    uint64_t first = store_afresh(capture, layout, object);
    uint32_t left_by_first = *left;
    if (*before.at <= VALUE_CUT) {
        *capture = before;
        *left = allowed;
        if (store_afresh(capture, layout, object) != first)
            finish(capture, before, VALUE_UNREADABLE, 0);
    }
    capture->steps_taken += (uint16_t)(allowed - runtime_min(*left, left_by_first));
    capture->is_walking = false;
}
