// Which bytes a patch set writes for each shape of code, and what it refuses.
#include "arch/patch.h"

#include "made_image.h"

#include "base/strbuf.h"

#define NOP4 "\x0f\x1f\x40\0"
#define NOP8 "\x0f\x1f\x84\0\0\0\0\0"
#define ENDBR "\xf3\x0f\x1e\xfa"
#define MOV_EAX "\xb8\x3b\0\0\0"

struct shape {
    const char *name;
    struct bytes text;
    size_t sizes[4];    // of its functions; the last is followed by padding
    struct site site;   // as an offset
    const char *wanted; // each write as offset+size@phase, or the refusal
};

static const struct shape shapes[] = {
    {"one long instruction", BYTES(MOV_EAX "\xc3"), {6}, {0, SITE_ENTRY, 0, {0}}, "0+5@0"},
    {"after endbr64", BYTES(ENDBR MOV_EAX "\xc3"), {10}, {0, SITE_ENTRY, 0, {0}}, "4+5@0"},
    {"over endbr64 as a last resort", BYTES(ENDBR "\xc3"), {5}, {0, SITE_ENTRY, 0, {0}}, "0+5@0"},
    {"into padding", BYTES("\xc3" NOP4), {1}, {0, SITE_ENTRY, 0, {0}}, "0+5@0"},
    {"by its callers",
     BYTES("\xe8\1\0\0\0\xc3\xc3\xc3"),
     {6, 1, 1},
     {6, SITE_ENTRY, 0, {0}},
     "1+4@0"},
    {"not by its callers if its address is taken",
     BYTES("\x48\x8d\x05\1\0\0\0\xc3\xc3\xc3"),
     {8, 1, 1},
     {8, SITE_ENTRY, 0, {0}},
     "too short for a jump, with no spare bytes near it"},
    {"over a trap", BYTES("\xcc" MOV_EAX "\xc3"), {7}, {0, SITE_ENTRY, 0, {0}}, "0+5@0"},
    {"not into data",
     BYTES("\xc3\1\2\3\4\5\6"),
     {1},
     {0, SITE_ENTRY, 0, {0}},
     "too short for a jump, with no spare bytes near it"},
    {"through an island",
     BYTES("\x92\xc3" MOV_EAX "\xc3" NOP8),
     {2, 6},
     {0, SITE_ENTRY, 0, {0}},
     "11+5@0 0+2@1"},
    {"around a call",
     BYTES("\x53\x53\xe8\2\0\0\0\x5b\xc3\xc3" NOP8 NOP4),
     {9, 1},
     {0, SITE_ENTRY, 0, {0}},
     "17+5@0 0+2@1"},
    {"through a donor",
     BYTES("\x92\xc3" MOV_EAX MOV_EAX "\xc3"),
     {2, 11},
     {0, SITE_ENTRY, 0, {0}},
     "2+5@0 7+5@1 0+2@2"},
    {"not over a return address",
     BYTES("\xff\xd0" MOV_EAX "\xc3"),
     {8},
     {0, SITE_ENTRY, 0, {0}},
     "a call returns into the bytes that a jump would cover"},
    {"a long branch into the window",
     BYTES("\x92" MOV_EAX "\xc3\xe9\xf5\xff\xff\xff"),
     {7, 5},
     {0, SITE_ENTRY, 0, {0}},
     "8+4@0 0+5@1"},
    {"a loop to the start",
     BYTES(MOV_EAX "\x0f\x85\xf5\xff\xff\xff\xc3"),
     {12},
     {0, SITE_ENTRY, 0, {0}},
     "0+5@0 7+4@0"},
    {"recursion",
     BYTES(MOV_EAX "\xe8\xf6\xff\xff\xff\xc3"),
     {11},
     {0, SITE_ENTRY, 0, {0}},
     "0+5@0"},
    {"a label whose address is taken",
     BYTES("\x92\x48\x8d\x05\xf9\xff\xff\xff\xc3"),
     {9},
     {0, SITE_ENTRY, 0, {0}},
     "other code enters the bytes that a jump would cover"},
    {"a branch past a lock",
     BYTES("\x74\x01\xf0\x48\x0f\xb1\x17\xc3"),
     {8},
     {2, SITE_INSTRUCTION, 0, {0}},
     "other code enters the bytes that a jump would cover"},
    {"a system call stays",
     BYTES(MOV_EAX "\x0f\x05" MOV_EAX "\xc3"),
     {13},
     {5, SITE_SYSCALL, 0, {0}},
     "0+5@0"},
    {"a nop before a label",
     BYTES(MOV_EAX "\x90\x92\x75\xfd\xc3"),
     {10},
     {5, SITE_INSTRUCTION, 0, {0}},
     "5+5@0"},
    {"inside an instruction",
     BYTES(MOV_EAX "\xc3"),
     {6},
     {1, SITE_INSTRUCTION, 0, {0}},
     "no instruction starts there"},
    {"outside the code",
     BYTES(MOV_EAX "\xc3"),
     {6},
     {PAGE, SITE_INSTRUCTION, 0, {0}},
     "it is not in the code"},
};

static struct image *open_text(struct bytes text, const size_t *sizes)
{
    static struct made_file file;
    memset(&file, 0, sizeof file);
    memcpy(file.text, text.at, text.size);
    for (uint64_t address = TEXT; *sizes; address += *sizes++)
        made_add_function(&file, address, *sizes);
    return made_open(&file, text.size);
}

static void describe(const struct patch_set *set, struct strbuf *text)
{
    uint8_t code[PAGE];
    struct patch_write writes[8];
    assert_null(patch_set_emit(set, 0, 16UL * PAGE, code, writes));
    for (size_t i = 0; i < patch_set_write_count(set); i++)
        strbuf_format(text, "%s%lu+%u@%u", i ? " " : "", writes[i].remote_addr - TEXT,
                      writes[i].size, writes[i].phase);
    if (patch_set_refusal(set, 0))
        strbuf_add(text, patch_set_refusal(set, 0));
}

static void plans_each_shape(void **state)
{
    (void)state;
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        scoped(image) image = open_text(shape->text, shape->sizes);
        struct site site = {TEXT + shape->site.address, shape->site.kind, 0, {0}};
        scoped(patch_set) set = patch_set_new(image, &site, 1);
        scoped_strbuf got = {0};
        describe(set, &got);
        if (strcmp(strbuf_text(&got), shape->wanted) != 0)
            fail_msg("%s: got %s", shape->name, strbuf_text(&got));
    }
}

static void runs_entries_first_and_the_rest_in_order(void **state)
{
    (void)state;
    scoped(image) image = open_text((struct bytes)BYTES(MOV_EAX "\xc3"), (size_t[]){6, 0});
    const struct site sites[] = {{TEXT, SITE_INSTRUCTION, 1, {0}},
                                 {TEXT, SITE_ENTRY, 10, {0}},
                                 {TEXT, SITE_INSTRUCTION, 100, {0}}};
    scoped(patch_set) set = patch_set_new(image, sites, COUNT_OF(sites));
    assert_int_equal(patch_set_prelude_offset(set, 1), 0);
    assert_int_equal(patch_set_prelude_offset(set, 0), 10);
    assert_int_equal(patch_set_prelude_offset(set, 2), 11);
    assert_int_equal(patch_set_code_size(set), 111 + 5 + 5);
}

static void moves_a_thread_that_waits_in_a_moved_system_call(void **state)
{
    (void)state;
    // xchg eax, edx; xor eax, eax; syscall; ret
    scoped(image) image =
        open_text((struct bytes)BYTES("\x92\x31\xc0\x0f\x05\xc3"), (size_t[]){6, 0});
    scoped(patch_set) set = patch_set_new(image, &(struct site){TEXT, SITE_ENTRY, 0, {0}}, 1);
    size_t offset = 0;
    assert_false(patch_set_moved(set, TEXT, &offset));
    assert_true(patch_set_moved(set, TEXT + 5, &offset));
    assert_int_equal(offset, 5);
}

static void spares_where_an_earlier_set_goes_back_to(void **state)
{
    (void)state;
    scoped(image) image = open_text((struct bytes)BYTES("\x92\x92\x92\x92\x92\x92\x92\x92\x92\xc3"),
                                    (size_t[]){10, 0});
    struct site entry = {TEXT, SITE_ENTRY, 0, {0}}, inner = {TEXT + 3, SITE_INSTRUCTION, 0, {0}};
    scoped(patch_set) first = patch_set_new(image, &entry, 1);
    scoped(patch_set) between = patch_set_new_after(image, NULL, 0, first);
    scoped(patch_set) later = patch_set_new_after(image, &inner, 1, between);
    scoped(patch_set) alone = patch_set_new(image, &inner, 1);
    size_t offset = 0;
    assert_null(patch_set_refusal(later, 0));
    assert_false(patch_set_moved(later, TEXT + 5, &offset));
    assert_true(patch_set_moved(alone, TEXT + 5, &offset));
}

static void hooks_a_loader_with_no_room_at_all(void **state)
{
    (void)state;
    // lea rax, [hook]; call hook; ret. hook: ret. next: ret
    static const char text[] = "\x48\x8d\x05\6\0\0\0\xe8\1\0\0\0\xc3\xc3\xc3";
    static struct made_file file = {.names = "\0made\0_dl_debug_state"};
    memcpy(file.text, text, sizeof text);
    made_add_function(&file, TEXT, 13);
    made_add_function(&file, TEXT + 13, 1);
    made_add_function(&file, TEXT + 14, 1);
    file.symbols[2].st_name = sizeof "\0made";
    scoped(image) image = made_open(&file, sizeof text - 1);
    scoped(patch_set) set = patch_set_new(image, &(struct site){TEXT + 13, SITE_ENTRY, 0, {0}}, 1);
    scoped_strbuf got = {0};
    describe(set, &got);
    assert_string_equal(strbuf_text(&got), "8+4@0");
}

static void refuses_code_out_of_reach(void **state)
{
    (void)state;
    scoped(image) image = open_text((struct bytes)BYTES(MOV_EAX "\xc3"), (size_t[]){6, 0});
    scoped(patch_set) set = patch_set_new(image, &(struct site){TEXT, SITE_ENTRY, 0, {0}}, 1);
    uint8_t code[PAGE];
    struct patch_write write;
    assert_null(patch_set_emit(set, 0, TEXT + patch_reach(), code, &write));
    scoped(error) error = patch_set_emit(set, 0, TEXT + patch_reach() + PAGE, code, &write);
    assert_non_null(error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_each_shape),
        cmocka_unit_test(runs_entries_first_and_the_rest_in_order),
        cmocka_unit_test(moves_a_thread_that_waits_in_a_moved_system_call),
        cmocka_unit_test(spares_where_an_earlier_set_goes_back_to),
        cmocka_unit_test(hooks_a_loader_with_no_room_at_all),
        cmocka_unit_test(refuses_code_out_of_reach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
