#include "plan/callers.h"

#include "abi/callers.h"

#include <string.h>

// The same options have the same key in each plan, so probes stay right while a plan replaces them.
static uint64_t key_of(const struct rule *rule)
{
    uint64_t key = 0;
    vec_each (pattern, &rule->callers)
        key = key * 31 + map_hash((*pattern)->text, strlen((*pattern)->text));
    return key;
}

bool callers_include(const struct rule *rule, const struct image *image, bool is_main)
{
    bool is_included = rule->is_libcalls && !rule->callers.count && is_main;
    vec_each (pattern, &rule->callers) {
        if (pattern_object_matches((*pattern)->object, image)) {
            (*pattern)->best = MATCH_EXACT;
            is_included = true;
        }
    }
    return is_included;
}

void callers_list_keys(const struct rules *rules, const struct image *image, bool is_main,
                       struct addresses *keys)
{
    vec_each (rule, &rules->all)
        if (callers_include(*rule, image, is_main))
            vec_push(keys, key_of(*rule));
    addresses_sort(keys);
}

uint64_t callers_name_key(const char *symbol)
{
    return map_hash(symbol, strlen(symbol)) | CALLER_NAME_BIT;
}

const struct expr *callers_condition(const struct scope *scope, const struct rule *rule)
{
    if (scope->reach == REACH_OWN_IMPORT || (!rule->is_libcalls && !rule->callers.count))
        return NULL;
    // In the library, a tail call goes on with a call that --libcalls has recorded already.
    return expr_new(scope->arena,
                    (struct expr){.op = EXPR_CALLED_FROM,
                                  .size = rule->is_libcalls && scope->reach == REACH_FUNCTION,
                                  .value = key_of(rule)});
}
