#include "cli/deliver.h"

#include "cli/command.h"
#include "cli/lttng_orders.h"
#include "tracer/control_address.h"

#include <string.h>

struct error *deliver_through(int fd, const struct orders *orders)
{
    scoped_reply reply = {0};
    struct error *error = control_send(fd, orders, &reply);
    for (size_t at = 0; at < reply.notes.length; at += strlen(reply.notes.bytes + at) + 1)
        command_say("%s", reply.notes.bytes + at);
    // It names files and processes, which anyone may have called anything.
    for (const char *at = strbuf_text(&reply.output); *at; at++)
        putchar(((unsigned char)*at < ' ' && *at != '\n') || *at == 0x7f ? '?' : *at);
    return error;
}

struct error *deliver_orders(const char *session, const struct orders *orders)
{
    scoped_fd fd = -1;
    if (session && *session != '.')
        TRY(control_connect(session, &fd));
    return fd >= 0 ? deliver_through(fd, orders) : lttng_orders_deliver(session, orders);
}
