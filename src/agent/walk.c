#include "agent/walk.h"

enum { WORD = sizeof(uint64_t) };

struct links {
    uint64_t next, back, left;
};

static bool stop(struct walker *walker, uint32_t state)
{
    if (walker->state == VALUE_OK)
        walker->state = state;
    return false;
}

static bool require(struct walker *walker, bool holds)
{
    return holds ? walker->state == VALUE_OK : stop(walker, VALUE_UNREADABLE);
}

static bool take_step(struct evaluation *evaluation, struct walker *walker)
{
    if (!evaluation->steps_left)
        return stop(walker, VALUE_CUT);
    evaluation->steps_left--;
    return walker->state == VALUE_OK;
}

uint64_t walk_evaluate(struct evaluation *evaluation, struct walker *walker, program_ref expr)
{
    if (!expr || walker->state != VALUE_OK)
        return 0;
    uint32_t mark = evaluation->fetch.used;
    evaluation->self = walker->container;
    evaluation->walked = walker->variables;
    struct outcome outcome = walker->evaluate(evaluation, expr);
    fetch_release(&evaluation->fetch, mark);
    stop(walker, outcome.state);
    return outcome.value;
}

// Gives `otherwise` if the walk has no such expression.
static uint64_t ask(struct evaluation *evaluation, struct walker *walker, enum walk_expr which,
                    uint64_t otherwise)
{
    program_ref expr = walker->walk->exprs[which];
    return expr ? walk_evaluate(evaluation, walker, expr) : otherwise;
}

static bool read_links(struct evaluation *evaluation, struct walker *walker, uint64_t address,
                       struct links *links)
{
    const struct walk_node *node = &walker->walk->node;
    *links = (struct links){0};
    if (!take_step(evaluation, walker) || !require(walker, address % WORD == 0))
        return false;
    uint32_t last = node->next > node->back ? node->next : node->back;
    uint32_t mark = evaluation->fetch.used;
    struct fetched read =
        fetch_all(&evaluation->fetch, address, (last > node->left ? last : node->left) + WORD);
    fetch_release(&evaluation->fetch, mark);
    if (read.state != VALUE_OK)
        return stop(walker, read.state);
    __builtin_memcpy(&links->next, read.bytes + node->next, WORD);
    __builtin_memcpy(&links->back, read.bytes + node->back, WORD);
    __builtin_memcpy(&links->left, read.bytes + node->left, WORD);
    return true;
}

static bool next_in_list(struct evaluation *evaluation, struct walker *walker)
{
    struct links links;
    if (walker->next == walker->end) {
        require(walker, !walker->walk->exprs[WALK_EDGE] || walker->node == walker->edge);
        return false;
    }
    if (!read_links(evaluation, walker, walker->next, &links) ||
        !require(walker, !walker->walk->node.has_back || links.back == walker->node))
        return false;
    walker->node = walker->next;
    walker->next = links.next;
    return true;
}

// Each child must name its parent, so no node is reached twice.
static bool go_down(struct evaluation *evaluation, struct walker *walker, uint64_t child,
                    struct links *links)
{
    if (!read_links(evaluation, walker, child, links) ||
        !require(walker, links->back == walker->node && child != walker->end &&
                             (!links->left || links->left != links->next)))
        return false;
    walker->node = child;
    walker->next = links->next;
    return true;
}

// Finds the nearest ancestor whose left subtree has just ended.
static bool go_up(struct evaluation *evaluation, struct walker *walker)
{
    struct links links;
    if (walker->node == walker->end || !read_links(evaluation, walker, walker->node, &links))
        return false;
    while (links.back != walker->end) {
        uint64_t child = walker->node;
        walker->node = links.back;
        if (!read_links(evaluation, walker, walker->node, &links))
            return false;
        walker->next = links.next;
        if (links.left == child)
            return true;
        if (!require(walker, links.next == child))
            return false;
    }
    return false;
}

static bool next_in_tree(struct evaluation *evaluation, struct walker *walker)
{
    struct links links = {.left = walker->next};
    bool is_found = links.left || go_up(evaluation, walker);
    while (is_found && links.left)
        is_found = go_down(evaluation, walker, links.left, &links);
    if (!walker->count && walker->walk->exprs[WALK_EDGE])
        require(walker, walker->node == walker->edge);
    return is_found;
}

static bool next_in_slots(struct evaluation *evaluation, struct walker *walker)
{
    if (walker->count == walker->length)
        return false;
    while (walker->next < walker->slots && take_step(evaluation, walker)) {
        walker->variables[WALKED_INDEX] = walker->next++;
        if (ask(evaluation, walker, WALK_IS_USED, true)) {
            walker->node = ask(evaluation, walker, WALK_START, 0);
            return true;
        }
    }
    return stop(walker, walker->length == WALK_NO_LENGTH ? VALUE_OK : VALUE_CUT);
}

static uint64_t ask_node(struct evaluation *evaluation, struct walker *walker, enum walk_expr which)
{
    walker->variables[WALKED_NODE] = walker->node;
    walker->variables[WALKED_INDEX] = walker->next;
    return ask(evaluation, walker, which, 0);
}

// An element comes after all that is below the child of its number. Each child must name its place.
static bool next_in_btree(struct evaluation *evaluation, struct walker *walker)
{
    if (walker->count == walker->length)
        return false;
    for (; walker->height && take_step(evaluation, walker); walker->height--, walker->next = 0) {
        uint64_t parent = walker->node;
        walker->node = ask_node(evaluation, walker, WALK_CHILD);
        require(walker, ask_node(evaluation, walker, WALK_PARENT) == parent &&
                            ask_node(evaluation, walker, WALK_PLACE) == walker->next);
    }
    while (take_step(evaluation, walker)) {
        uint64_t slots = ask_node(evaluation, walker, WALK_SLOTS);
        if (!require(walker, slots && (walker->next < slots || walker->height < walker->end)))
            return false;
        if (walker->next < slots)
            return true;
        walker->next = ask_node(evaluation, walker, WALK_PLACE);
        walker->node = ask_node(evaluation, walker, WALK_PARENT);
        walker->height++;
    }
    return false;
}

void walk_start(struct evaluation *evaluation, walk_evaluator *evaluator, struct walker *walker,
                const struct program_walk *walk, struct value_object container)
{
    *walker = (struct walker){evaluator, walk, .container = container};
    require(walker, ask(evaluation, walker, WALK_IS_SOUND, true));
    walker->length = ask(evaluation, walker, WALK_LENGTH, WALK_NO_LENGTH);
    require(walker, !walk->exprs[WALK_LENGTH] || (int64_t)walker->length >= 0);
    if (walk->shape == WALK_INDEXED) {
        walker->slots = ask(evaluation, walker, WALK_SLOTS, walker->length);
    } else if (walk->shape == WALK_BTREE) {
        walker->node = ask(evaluation, walker, WALK_START, 0);
        walker->height = walker->end = ask(evaluation, walker, WALK_END, 0);
    } else {
        walker->node = walker->end = ask(evaluation, walker, WALK_END, 0);
        walker->next = ask(evaluation, walker, WALK_START, 0);
        walker->edge = ask(evaluation, walker, WALK_EDGE, 0);
    }
}

bool walk_next(struct evaluation *evaluation, struct walker *walker)
{
    const struct program_walk *walk = walker->walk;
    if (walker->state != VALUE_OK)
        return false;
    bool is_found = walk->shape == WALK_LIST    ? next_in_list(evaluation, walker)
                    : walk->shape == WALK_TREE  ? next_in_tree(evaluation, walker)
                    : walk->shape == WALK_BTREE ? next_in_btree(evaluation, walker)
                                                : next_in_slots(evaluation, walker);
    if (walker->length != WALK_NO_LENGTH)
        require(walker, is_found == (walker->count < walker->length));
    if (!is_found || walker->state != VALUE_OK)
        return false;
    walker->variables[WALKED_COUNT] = walker->count++;
    walker->variables[WALKED_ELEMENT] = walker->node + walk->node.element;
    if (walk->shape == WALK_BTREE) {
        walker->variables[WALKED_ELEMENT] = ask_node(evaluation, walker, WALK_KEY);
        walker->next++;
    }
    return true;
}

// Goes down a tree, by a test that says how each element compares with the key.
static bool descend(struct evaluation *evaluation, struct walker *walker, program_ref test)
{
    uint64_t found = 0;
    struct links links;
    for (uint64_t child = walker->next; child && go_down(evaluation, walker, child, &links);) {
        walker->variables[WALKED_ELEMENT] = child + walker->walk->node.element;
        int64_t order = (int64_t)walk_evaluate(evaluation, walker, test);
        found = order ? found : walker->variables[WALKED_ELEMENT];
        child = order < 0 ? links.next : links.left;
    }
    walker->variables[WALKED_ELEMENT] = found;
    return found;
}

static bool scan(struct evaluation *evaluation, struct walker *walker, program_ref test)
{
    while (walk_next(evaluation, walker))
        if (walk_evaluate(evaluation, walker, test))
            return true;
    return false;
}

static struct outcome search_anew(struct evaluation *evaluation, walk_evaluator *evaluator,
                                  const struct program_expr *expr, uint64_t address, uint64_t key)
{
    const struct program_search *search = evaluate_follow(evaluation, expr->value);
    struct fetch *fetch = &evaluation->fetch;
    uint32_t mark = fetch->used;
    struct fetched container =
        search->size ? fetch_all(fetch, address, search->size)
                     : (struct fetched){(const uint8_t *)&address, sizeof address, VALUE_OK};
    if (container.state != VALUE_OK)
        return (struct outcome){0, container.state};

    struct value_object self = evaluation->self;
    struct walker walker;
    evaluation->steps_left = WALK_MOST_STEPS;
    walk_start(evaluation, evaluator, &walker, evaluate_follow(evaluation, search->walk),
               (struct value_object){container.bytes, address});
    walker.variables[WALKED_KEY] = key;
    bool is_found = (search->is_ordered ? descend : scan)(evaluation, &walker, search->test);
    uint64_t found = is_found;
    if (search->result && is_found)
        found = walk_evaluate(evaluation, &walker, search->result);
    else if (search->result)
        stop(&walker, VALUE_UNAVAILABLE);
    evaluation->self = self;
    fetch_release(fetch, mark);
    if (walker.state != VALUE_OK)
        return (struct outcome){0, walker.state == VALUE_CUT ? VALUE_UNAVAILABLE : walker.state};
    return (struct outcome){search->test ? found : walker.count, VALUE_OK};
}

// An expression repeats a search for each word that it reads of what was found.
struct __attribute__((packed)) search_note {
    uint64_t address, key, value;
    uint32_t search, state;
};

struct outcome walk_search(struct evaluation *evaluation, walk_evaluator *evaluator,
                           const struct program_expr *expr, uint64_t address, uint64_t key)
{
    enum { NOTE_COUNT = FETCH_NOTE_BYTES / sizeof(struct search_note) };
    if (!fetch_go_eager(&evaluation->fetch))
        return (struct outcome){0, VALUE_PENDING};
    struct search_note *notes = fetch_notes(&evaluation->fetch);
    for (struct search_note *note = notes; notes && note < notes + NOTE_COUNT; note++)
        if (note->search == expr->value && note->address == address && note->key == key)
            return (struct outcome){note->value, note->state};
    struct outcome found = search_anew(evaluation, evaluator, expr, address, key);
    if (notes) {
        for (int i = NOTE_COUNT - 1; i > 0; i--)
            notes[i] = notes[i - 1];
        *notes =
            (struct search_note){address, key, found.value, (uint32_t)expr->value, found.state};
    }
    return found;
}
