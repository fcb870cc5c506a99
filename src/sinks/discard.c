#include "sinks/discard.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct error *on_class(struct sink *sink, uint32_t id, const struct event_class *class)
{
    return NULL;
}

static struct error *on_packet(struct sink *sink, const struct packet *packet)
{
    return NULL;
}

static struct error *on_skip(struct sink *sink, const struct skipped *skipped)
{
    return NULL;
}

static struct error *on_name(struct sink *sink, const struct code_name *name)
{
    return NULL;
}

static struct error *on_number(struct sink *sink, uint64_t number)
{
    return NULL;
}

static void on_free(struct sink *sink)
{
}

struct sink *discard_sink(void)
{
    static const struct sink_ops ops = {.declare = on_class,
                                        .write = on_packet,
                                        .skip = on_skip,
                                        .name_code = on_name,
                                        .flush = on_number,
                                        .finish = on_number,
                                        .free = on_free};
    static struct sink sink = {&ops};
    return &sink;
}
