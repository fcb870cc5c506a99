// Which folders of CTF 2 are parts of one trace.
#include "reader/foreign.h"

#include "base/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void snapshots_share_a_trace(void **state)
{
    (void)state;
    enum { PACKET_HEADER_WORDS = 11 };
    static const struct {
        bool is_in_packets;
        const char *text;
    } rows[] = {
        {false, "\x1e{\"type\":\"preamble\",\"uuid\":[1,23,4],\"version\":2}"},
        {true, "\x1e{\n  \"type\": \"preamble\",\n  \"uuid\": [\n    1,\n    23,\n    4\n  ]\n}"},
        {false, "\x1e{\"type\":\"preamble\",\"uuid\":[12,3,4],\"version\":2}"},
        {false, "\x1e{\"type\":\"preamble\"}\x1e{\"uuid\":[1,23,4]}"},
    };
    scoped_free char *root = NULL;
    assert_null(file_make_temporary_folder(&root));
    scoped_foreign_sessions sessions = {0};
    const char *folders[COUNT_OF(rows)], *files[COUNT_OF(rows)];
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        folders[i] = arena_format(&sessions.arena, "%s/snapshot-%zu", root, i);
        files[i] = arena_format(&sessions.arena, "%s/metadata", folders[i]);
        assert_int_equal(mkdir(folders[i], 0700), 0);
        FILE *file = fopen(files[i], "w");
        uint32_t header[PACKET_HEADER_WORDS] = {FOREIGN_METADATA_MAGIC};
        fwrite(header, sizeof header, rows[i].is_in_packets, file);
        fputs(rows[i].text, file);
        fclose(file);
    }
    assert_true(foreign_find(root, &sessions));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        unlink(files[i]);
        rmdir(folders[i]);
    }
    rmdir(root);
    assert_int_equal(sessions.count, 3);
    assert_int_equal(sessions.items[0].traces.count, 2);
    vec_each (session, &sessions)
        vec_each (trace, &session->traces)
            assert_true(trace->is_ctf2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(snapshots_share_a_trace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
