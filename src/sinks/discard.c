#include "sinks/discard.h"

static struct error *on_class(struct sink *sink, uint32_t id, const struct event_class *class)
{
    (void)sink, (void)id, (void)class;
    return NULL;
}

static struct error *on_packet(struct sink *sink, const struct packet *packet)
{
    (void)sink, (void)packet;
    return NULL;
}

static struct error *on_skip(struct sink *sink, const struct skipped *skipped)
{
    (void)sink, (void)skipped;
    return NULL;
}

static struct error *on_untraced(struct sink *sink, const struct untraced *untraced)
{
    (void)sink, (void)untraced;
    return NULL;
}

static struct error *on_name(struct sink *sink, const struct code_name *name)
{
    (void)sink, (void)name;
    return NULL;
}

static struct error *on_number(struct sink *sink, uint64_t number)
{
    (void)sink, (void)number;
    return NULL;
}

static void on_free(struct sink *sink)
{
    (void)sink;
}

struct sink *discard_sink(void)
{
    static const struct sink_ops ops = {.declare = on_class,
                                        .write = on_packet,
                                        .skip = on_skip,
                                        .note_untraced = on_untraced,
                                        .name_code = on_name,
                                        .flush = on_number,
                                        .finish = on_number,
                                        .free = on_free};
    static struct sink sink = {.ops = &ops};
    return &sink;
}
