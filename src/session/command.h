// One command for a live session, such as `enable-event`, taken apart. It comes from graft's
// command line, from a line of a script or through a control socket; control/parse.h parses all
// three.
#pragma once

#include "plan/request.h"
#include "process/match.h"

enum order_verb {
    ORDER_ENABLE_EVENT,
    ORDER_DISABLE_EVENT,
    ORDER_ADD_CONTEXT,
    ORDER_TRACK,
    ORDER_UNTRACK,
    ORDER_SNAPSHOT,
    ORDER_STATUS,
    ORDER_ENABLE_CHANNEL, // LTTng's business: only `words` is filled
    ORDER_RUN,            // the sender is about to execute a program, which is to be traced
};

enum id_kind { ID_PID, ID_VPID, ID_TID, ID_VTID, ID_KINDS };

struct order_ids {
    bool is_given;
    struct pids ids; // empty with --all
};

struct order {
    enum order_verb verb;
    struct strings words;   // as typed, from the verb on
    struct strings origins; // in a script, the "FILE:LINE:COLUMN" of each word
    const char *session, *channel;
    struct strings events; // the NAMEs, or those of -e
    bool is_all, is_userspace;

    // enable-event. Each selector has the event's name. With no process chosen, the event is for
    // every process that the session is in.
    struct request request;
    struct process_choice processes;
    const char *script; // stands for the orders in that file

    struct order_ids ids[ID_KINDS]; // track and untrack; the pids of enable-event
    struct strings contexts;        // add-context
    struct arena arena;             // all the text above
};

void order_fini(struct order *order);

// Adds to `error`, which may be NULL, where a script has the order, unless it tells that already.
MUST_USE struct error *order_blame(const struct order *order, struct error *error);

struct orders {
    VEC_OF(struct order);
};

void orders_fini(struct orders *orders);
#define scoped_orders __attribute__((cleanup(orders_fini))) struct orders
