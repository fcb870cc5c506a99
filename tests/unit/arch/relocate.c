// The exact bytes of moved instructions.
#include "arch/x86_64/relocate.h"

#include "made_image.h"

enum { OLD = 0x1000, NEW = 0x2000 };

// call over the address; lea rsp, [rsp+8]; push [rip-19]
#define PUSH(low)                                                                                  \
    "\xe8\x08\0\0\0" low "\x10\0\0\0\0\0\0\x48\x8d\x64\x24\x08\xff\x35\xed\xff\xff\xff"

static const struct {
    const char *name;
    struct bytes old, new;
} moves[] = {
    {"push rbp", BYTES("\x55"), BYTES("\x55")},
    {"mov rax, [rbp+8]", BYTES("\x48\x8b\x45\x08"), BYTES("\x48\x8b\x45\x08")},
    {"mov eax, [0x20]", BYTES("\x8b\x04\x25\x20\0\0\0"), BYTES("\x8b\x04\x25\x20\0\0\0")},
    {"lea rax, [rip]", BYTES("\x48\x8d\x05\x20\0\0\0"), BYTES("\x48\x8d\x05\x20\xf0\xff\xff")},
    {"mov eax, [rip] with REX.B", BYTES("\x41\x8b\x05\x20\0\0\0"),
     BYTES("\x41\x8b\x05\x20\xf0\xff\xff")},
    {"cmp [rip], 42", BYTES("\x83\x3d\x20\0\0\0\x2a"), BYTES("\x83\x3d\x20\xf0\xff\xff\x2a")},
    {"mov [rip], imm32", BYTES("\xc7\x05\x20\0\0\0\1\2\3\4"),
     BYTES("\xc7\x05\x20\xf0\xff\xff\1\2\3\4")},
    {"vpshufd xmm0, [rip], 1", BYTES("\xc5\xf9\x70\x05\x20\0\0\0\1"),
     BYTES("\xc5\xf9\x70\x05\x20\xf0\xff\xff\1")},
    {"vmovups zmm0, [rip]", BYTES("\x62\xf1\x7c\x48\x10\x05\x20\0\0\0"),
     BYTES("\x62\xf1\x7c\x48\x10\x05\x20\xf0\xff\xff")},
    {"jmp short", BYTES("\xeb\x10"), BYTES("\xe9\x0d\xf0\xff\xff")},
    {"jmp short, backwards", BYTES("\xeb\xf0"), BYTES("\xe9\xed\xef\xff\xff")},
    {"bnd jmp", BYTES("\xf2\xe9\x10\0\0\0"), BYTES("\xe9\x11\xf0\xff\xff")},
    {"jne short", BYTES("\x75\x10"), BYTES("\x0f\x85\x0c\xf0\xff\xff")},
    {"je short, hinted", BYTES("\x3e\x74\x10"), BYTES("\x0f\x84\x0d\xf0\xff\xff")},
    {"jg", BYTES("\x0f\x8f\x10\0\0\0"), BYTES("\x0f\x8f\x10\xf0\xff\xff")},
    {"jrcxz", BYTES("\xe3\x10"), BYTES("\xe3\x02\xeb\x05\xe9\x09\xf0\xff\xff")},
    {"jecxz", BYTES("\x67\xe3\x10"), BYTES("\x67\xe3\x02\xeb\x05\xe9\x09\xf0\xff\xff")},
    {"loop", BYTES("\xe2\x10"), BYTES("\xe2\x02\xeb\x05\xe9\x09\xf0\xff\xff")},
    {"xbegin", BYTES("\xc7\xf8\x10\0\0\0"), BYTES("\xc7\xf8\x10\xf0\xff\xff")},
    {"jmp [rip]", BYTES("\xff\x25\x20\0\0\0"), BYTES("\xff\x25\x20\xf0\xff\xff")},
    {"call", BYTES("\xe8\x10\0\0\0"), BYTES(PUSH("\5") "\xe9\xf8\xef\xff\xff")},
    {"call of __tls_get_addr", BYTES("\x66\x66\x48\xe8\x10\0\0\0"),
     BYTES(PUSH("\x08") "\xe9\xfb\xef\xff\xff")},
    {"call r12", BYTES("\x41\xff\xd4"), BYTES(PUSH("\3") "\x41\xff\xe4")},
    {"call [r12]", BYTES("\x41\xff\x14\x24"), BYTES(PUSH("\4") "\x41\xff\x24\x24")},
    {"call [rip]", BYTES("\xff\x15\x20\0\0\0"), BYTES(PUSH("\6") "\xff\x25\x08\xf0\xff\xff")},
    {"call [rsp]", BYTES("\xff\x14\x24"), BYTES(PUSH("\3") "\xff\xa4\x24\x08\0\0\0")},
    {"call [rsp+rax*8+0x78]", BYTES("\xff\x54\xc4\x78"),
     BYTES(PUSH("\4") "\xff\xa4\xc4\x80\0\0\0")},
};

static struct instruction decode(struct bytes bytes)
{
    struct instruction instruction;
    assert_true(instruction_decode((const uint8_t *)bytes.at, bytes.size, OLD, &instruction));
    assert_int_equal(instruction.size, bytes.size);
    return instruction;
}

static void moves_each_kind(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        struct instruction old = decode(moves[i].old);
        struct relocated new = relocate_instruction(&old, NEW, old.target, instruction_end(&old));
        if (!old.is_movable || new.is_out_of_reach || new.size != moves[i].new.size ||
            memcmp(new.bytes, moves[i].new.at, new.size) != 0)
            fail_msg("%s", moves[i].name);
    }
}

static void knows_what_cannot_move(void **state)
{
    (void)state;
    static const struct bytes fixed[] = {
        BYTES("\xff\xd4"),               // call rsp
        BYTES("\xff\x54\x24\xf8"),       // call [rsp-8]
        BYTES("\xff\x18"),               // call far [rax]
        BYTES("\x67\x8b\x05\x20\0\0\0"), // mov eax, [eip+0x20]
        BYTES("\x66\xc7\xf8\x10\0"),     // xbegin with 16 bits
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        assert_false(decode(fixed[i]).is_movable);
}

static void reports_the_end_of_reach(void **state)
{
    (void)state;
    uint64_t far = 1ULL << 32;
    assert_false(relocate_jump(far, far + 5 + INT32_MAX, NEAR_JUMP_SIZE).is_out_of_reach);
    assert_true(relocate_jump(far, far + 6 + INT32_MAX, NEAR_JUMP_SIZE).is_out_of_reach);
    assert_false(relocate_jump(OLD, OLD - 126, SHORT_JUMP_SIZE).is_out_of_reach);
    assert_true(relocate_jump(OLD, OLD - 127, SHORT_JUMP_SIZE).is_out_of_reach);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_each_kind),
        cmocka_unit_test(knows_what_cannot_move),
        cmocka_unit_test(reports_the_end_of_reach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
