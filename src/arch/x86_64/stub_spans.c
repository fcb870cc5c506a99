// The program for the start or the end of a span (abi/spans.h). Its stub only calls the agent.
#include "abi/spans.h"
#include "arch/x86_64/stub.h"

#include <string.h>

static program_ref append(struct strbuf *program, const void *bytes, size_t size)
{
    static const char zeros[8];
    strbuf_add_bytes(program, zeros, -program->length % sizeof zeros);
    program_ref reference = (program_ref)program->length;
    strbuf_add_bytes(program, bytes, size);
    return reference;
}

// Returns the bytes of one program. The stub goes on to pass the registers that it reads.
static struct strbuf build(struct stub *stub, const struct event_class *class, enum probe_role role)
{
    stub_init(stub, class, role);
    struct strbuf bytes = stub->program;
    stub->program = (struct strbuf){0};
    ((struct program *)bytes.bytes)->is_of_span = true;
    return bytes;
}

void stub_init_span(struct stub *stub)
{
    const struct stub_request *request = stub->request;
    struct program_span span = {.abandon_id = request->jump_id,
                                .kind = request->span_kind,
                                .is_local = request->span->is_local};
    const struct {
        const struct event_class *class;
        enum probe_role role;
        program_ref *reference;
    } events[] = {{request->on_hit, ROLE_ENTRY, &span.on_start},
                  {request->on_return, ROLE_RETURN, &span.on_end},
                  {request->on_abandon, ROLE_EVENT, &span.on_abandon}};
    size_t count = request->role == ROLE_SPAN_START ? COUNT_OF(events) : 0;
    // The site comes last, to leave the stub set up for it.
    struct strbuf programs[COUNT_OF(events)];
    for (size_t i = 0; i < count; i++)
        programs[i] = build(stub, events[i].class, events[i].role);
    stub_init(stub, &(struct event_class){.saved = {request->span->key}}, request->role);
    stub->class = NULL;
    for (size_t i = 0; i < count; i++) {
        *events[i].reference = append(&stub->program, programs[i].bytes, programs[i].length);
        strbuf_fini(&programs[i]);
    }
    program_ref reference = append(&stub->program, &span, sizeof span);
    ((struct program *)stub->program.bytes)->operand = reference;
}
