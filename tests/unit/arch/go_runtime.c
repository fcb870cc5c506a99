// Reads a Go program that is linked in several ways. Skipped where Go is not installed.
#include "arch/go_runtime.h"

#include "arch/go_preemption.h"
#include "base/strbuf.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const char source[] = "package main\nimport \"C\"\nfunc main() {}\n";

static struct image *build(const char *mode, const char *link_flags)
{
    char folder[] = "/tmp/graft-unit-XXXXXX";
    assert_non_null(mkdtemp(folder));
    scoped_strbuf command = {0}, path = {0};
    strbuf_format(&path, "%s/program", folder);
    strbuf_format(&command,
                  "cd %s && printf '%s' >main.go && go build -buildmode=%s -ldflags='%s' "
                  "-o program main.go; status=$?; rm main.go program.h 2>&-; exit $status",
                  folder, source, mode, link_flags);
    int status = system(command.bytes); // NOLINT(cert-env33-c)
    struct image *image = NULL;
    struct error *error = image_open(path.bytes, &image);
    if (!error)
        snapshot_load(image_snapshot(image), 0, UINT64_MAX); // before the file is deleted
    unlink(path.bytes);
    rmdir(folder);
    if (WEXITSTATUS(status) == 127) {
        error_free(error);
        skip();
    }
    assert_null(error);
    return image;
}

static void check(const char *mode)
{
    scoped(image) whole = build(mode, "");
    scoped(image) stripped = build(mode, "-s -w");
    struct go_runtime runtime;
    assert_true(go_runtime_find(stripped, &runtime));
    bool is_library = strcmp(mode, "c-shared") == 0;
    assert_int_equal(runtime.g_offset, is_library ? 0 : -8);
    assert_int_equal(runtime.g_offset_slot != 0, is_library);
    assert_in_set(runtime.id_offset, ((uintmax_t[]){152, 160}), 2); // by version

    const struct symbol *symbol = image_find_symbol(whole, "runtime.asyncPreempt.abi0");
    struct go_preemption preemption;
    assert_true(go_preemption_find(stripped, &preemption));
    assert_in_range(preemption.tail, symbol->address, symbol->address + symbol->size);
    assert_int_equal(image_find_symbol(stripped, "main.main")->address,
                     image_find_symbol(whole, "main.main")->address);
}

static void reads_stripped_files(void **state)
{
    (void)state;
    check("exe");
    check("pie");
    check("c-shared");
}

static void finds_nothing_in_c(void **state)
{
    (void)state;
    scoped(image) image = NULL;
    assert_null(image_open("/proc/self/exe", &image));
    assert_false(go_runtime_find(image, &(struct go_runtime){0}));
    assert_false(go_preemption_find(image, &(struct go_preemption){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_stripped_files),
        cmocka_unit_test(finds_nothing_in_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
