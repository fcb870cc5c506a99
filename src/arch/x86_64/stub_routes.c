// The stub of folded code, which picks another stub by the return address (plan/fold_probes.h).
#include "arch/x86_64/stub.h"

// The value of a row, in a table of this stub's own.
struct destination {
    uint32_t id;
    int32_t distance; // from the row to that stub's body
};
_Static_assert(sizeof(struct destination) == sizeof(uint64_t), "it is a struct caller_row's value");

// Looks for the key in rdx in the struct caller_table at r10, which has a row. Leaves r10 at the
// row that has it, and changes rax and rcx.
static void emit_search(struct assembler *a, struct label absent)
{
    struct label again = new_label(a), done = new_label(a);
    emit(a, MOV, rcx, qword(r10, offsetof(struct caller_table, count)));
    emit(a, ADD, r10, imm(offsetof(struct caller_table, rows)));
    bind_label(a, again);
    emit(a, MOV, rax, rcx);
    emit(a, SHR, rax, imm(1));
    emit(a, JZ, to(done));
    emit(a, SUB, rcx, rax);
    emit(a, SHL, rax, imm(__builtin_ctz(sizeof(struct caller_row))));
    emit(a, ADD, rax, r10);
    emit(a, CMP, qword(rax, offsetof(struct caller_row, key)), rdx);
    emit(a, CMOVBE, r10, rax);
    emit(a, JMP, to(again));
    bind_label(a, done);
    emit(a, CMP, qword(r10, offsetof(struct caller_row, key)), rdx);
    emit(a, JNZ, to(absent));
}

static void emit_row(struct assembler *a, const struct stub_route *route)
{
    struct destination destination = {route->id, (int32_t)(route->body - a->code.length)};
    assembler_data(a, &route->key, sizeof route->key);
    assembler_data(a, &destination, sizeof destination);
}

static int compare_routes(const void *a, const void *b)
{
    return COMPARE(((const struct stub_route *)a)->key, ((const struct stub_route *)b)->key);
}

void stub_emit_router(struct stub *stub, struct stub_routes *routes, struct stub_route otherwise)
{
    struct assembler *a = stub->a;
    struct label table = new_label(a), default_row = new_label(a);
    struct label search = new_label(a), found = new_label(a);
    struct label elsewhere = new_label(a), unknown = new_label(a);
    vec_sort(routes, compare_routes);
    stub_emit_prologue(stub);
    // A slot at the start of a page may not be readable. After a tail call, the return address is
    // that of an earlier call.
    emit(a, LEA, eax, qword(rsp, stub->stack_shift));
    emit(a, TEST, eax, imm((1 << STACK_PAGE_BITS) - 1));
    emit(a, JZ, to(unknown));
    stub_emit_tail_call_test(stub, unknown);
    emit(a, MOV, rdx, qword(rsp, stub->stack_shift));
    bind_label(a, search);
    emit(a, LEA, r10, address_of(table));
    emit_search(a, elsewhere);
    bind_label(a, found);
    size_t value_at = offsetof(struct caller_row, value);
    emit(a, MOV, eax, dword(r10, value_at + offsetof(struct destination, id)));
    emit(a, MOV, dword(rsp, SLOT_ID), eax);
    emit(a, MOVSXD, rax, dword(r10, value_at + offsetof(struct destination, distance)));
    emit(a, ADD, rax, r10);
    emit(a, JMP, rax);

    bind_label(a, elsewhere);
    if (vec_last(routes)->key & CALLER_NAME_BIT) {
        // The second search is for the key of a name, which no return address is.
        emit(a, MOV, r10, agent_field(named_calls));
        emit(a, TEST, r10, r10);
        emit(a, JZ, to(unknown));
        emit_search(a, unknown);
        emit(a, MOV, rdx, qword(r10, value_at));
        emit(a, JMP, to(search));
    }
    bind_label(a, unknown);
    emit(a, LEA, r10, address_of(default_row));
    emit(a, JMP, to(found));

    assembler_align(a, sizeof(struct caller_row));
    bind_label(a, default_row);
    emit_row(a, &otherwise);
    bind_label(a, table);
    assembler_data(a, &(struct caller_table){.count = routes->count}, sizeof(struct caller_table));
    vec_each (route, routes)
        emit_row(a, route);
    assembler_align(a, 64);
}
