// The short cuts in decoding say what Zydis says, for all that they accept.
#include "arch/x86_64/common_forms.h"

#include "made_image.h"

#include <dlfcn.h>
#include <stdio.h>

enum { ADDRESS = 0x401000 };

static bool are_equal(const struct instruction *a, const struct instruction *b)
{
    return a->address == b->address && a->target == b->target && a->bytes == b->bytes &&
           a->mnemonic == b->mnemonic && a->flow == b->flow && a->size == b->size &&
           a->field_offset == b->field_offset && a->field_size == b->field_size &&
           a->modrm_offset == b->modrm_offset && a->is_stack_based == b->is_stack_based &&
           a->is_movable == b->is_movable;
}

// Returns whether the table accepts the bytes.
static bool compare(const uint8_t *bytes, size_t size)
{
    struct instruction quick, general;
    size_t plain_size = common_forms_plain_size(bytes, size);
    if (!common_forms_decode(bytes, size, ADDRESS, &quick)) {
        assert_int_equal(plain_size, 0);
        return false;
    }
    bool is_plain = quick.flow == FLOW_ON && !quick.field_size && !instruction_is_filler(&quick);
    if (plain_size != (is_plain ? quick.size : 0) ||
        !instruction_decode_any(bytes, size, ADDRESS, &general) || !are_equal(&quick, &general) ||
        !common_forms_decode(bytes, general.size, ADDRESS, &quick) ||
        !are_equal(&quick, &general) ||
        common_forms_decode(bytes, general.size - 1U, ADDRESS, &quick)) {
        for (size_t i = 0; i < quick.size; i++)
            print_error("%02x ", bytes[i]);
        fail_msg("is not what Zydis decodes");
    }
    return true;
}

// Of a SIB byte only the base counts: RSP, none, or another.
static void compare_opcodes(const char *prefixes, unsigned rex, bool is_escaped)
{
    static const uint8_t sibs[] = {SIB_RSP, 0xcd, 0x18};
    uint8_t bytes[32];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(0x79 + 3 * i);
    size_t at = strlen(prefixes);
    memcpy(bytes, prefixes, at + 1);
    if (rex >= REX)
        bytes[at++] = (uint8_t)rex;
    if (is_escaped)
        bytes[at++] = OPCODE_ESCAPE;
    for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
        bytes[at] = (uint8_t)(pair >> 8);
        bytes[at + 1] = (uint8_t)pair;
        for (size_t i = 0; i < ((pair & MODRM_RM_MASK) == MODRM_SIB ? sizeof sibs : 1); i++) {
            bytes[at + 2] = sibs[i];
            compare(bytes, sizeof bytes);
        }
    }
}

static void agrees_on_every_form(void **state)
{
    (void)state;
    static const char *const prefixes[] = {
        "", "\x66", "\x2e", "\x64", "\x66\x2e", "\x64\x66", "\x66\x66\x2e", "\x66\x66\x66\x2e"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        for (unsigned rex = REX - 1; rex <= (REX | CONDITION_MASK); rex++) {
            compare_opcodes(prefixes[i], rex, false);
            compare_opcodes(prefixes[i], rex, true);
        }
    }
}

// From every byte, since a sweep that data has led astray decodes from any.
static void agrees_on_the_c_library(void **state)
{
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    scoped(image) image = NULL;
    assert_null(image_open(library.dli_fname, &image));
    const struct region *text = image_find_region(image, ".text");
    size_t accepted = 0;
    for (size_t at = 0; at < text->size; at++)
        accepted += compare(text->bytes + at, text->size - at);
    assert_true(accepted > text->size / 2);
}

static bool is_frame_register(ZydisRegister part)
{
    return register_widen(part) == ZYDIS_REGISTER_RSP || register_widen(part) == ZYDIS_REGISTER_RBP;
}

static void check_frame_use(const uint8_t *bytes, size_t size)
{
    struct instruction instruction;
    struct full_instruction full;
    if (!instruction_decode(bytes, size, ADDRESS, &instruction) ||
        instruction_may_use_frame(&instruction))
        return;
    instruction_expand(&instruction, &full);
    for (size_t i = 0; i < full.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &full.operands[i];
        if ((operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             is_frame_register(operand->reg.value)) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             (is_frame_register(operand->mem.base) || is_frame_register(operand->mem.index))))
            fail_msg("%s uses the frame", ZydisMnemonicGetString(instruction.mnemonic));
    }
}

// Each opcode and ModRM byte in each opcode map. VEX, XOP and EVEX have RSP as the third register.
static void sees_every_use_of_the_frame(void **state)
{
    (void)state;
    static const char *const maps[] = {"", "\x0f", "\x0f\x38", "\x0f\x3a"};
    static const char *const prefixes[] = {"", "\x66", "\xf2", "\xf3"};
    char leads[128][8] = {0};
    size_t count = 0;
    for (int prefix = 0; prefix < 4; prefix++) {
        for (int map = 0; map < 4; map++)
            snprintf(leads[count++], sizeof *leads, "%s%s", prefixes[prefix], maps[map]);
        for (int map = 1; map <= 3; map++) {
            snprintf(leads[count++], sizeof *leads, "\xc4%c%c", 0xe0 + map, 0x58 + prefix);
            snprintf(leads[count++], sizeof *leads, "\x8f%c%c", 0xe7 + map, 0x58 + prefix);
            snprintf(leads[count++], sizeof *leads, "\x62%c%c\x08", 0xf0 + map, 0x5c + prefix);
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[32] = {0};
        size_t at = strlen(leads[i]);
        memcpy(bytes, leads[i], at + 1);
        for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
            bytes[at] = (uint8_t)(pair >> 8);
            bytes[at + 1] = (uint8_t)pair;
            bytes[at + 2] = (uint8_t)(pair * 37 >> 3);
            check_frame_use(bytes, sizeof bytes);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_on_every_form),
        cmocka_unit_test(agrees_on_the_c_library),
        cmocka_unit_test(sees_every_use_of_the_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
