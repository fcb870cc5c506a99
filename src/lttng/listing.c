#include "lttng/listing.h"

#include <string.h>

bool lttng_rule_is_grafts(const struct lttng_rule *rule)
{
    return strncmp(rule->name, LTTNG_PREFIX, strlen(LTTNG_PREFIX)) == 0;
}

void lttng_listing_fini(struct lttng_listing *listing)
{
    vec_fini(&listing->channels);
    vec_fini(&listing->rules);
    arena_fini(&listing->arena);
}

bool lttng_listing_has_rule(const struct lttng_listing *listing, const char *channel,
                            const char *name)
{
    vec_each (rule, &listing->rules)
        if (rule->is_enabled && strcmp(rule->name, name) == 0 &&
            (!channel || strcmp(rule->channel, channel) == 0))
            return true;
    return false;
}

const char *lttng_listing_default_channel(const struct lttng_listing *listing)
{
    const char *first = NULL;
    vec_each (channel, &listing->channels) {
        if (strcmp(*channel, LTTNG_DEFAULT_CHANNEL) == 0)
            return *channel;
        first = first && strcmp(first, *channel) < 0 ? first : *channel;
    }
    return first ? first : LTTNG_DEFAULT_CHANNEL;
}
