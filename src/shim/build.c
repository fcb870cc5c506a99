#include "shim/build.h"

#include "arch/shim_code.h"
#include "base/file.h"
#include "base/run.h"
#include "shim/exports.h"
#include "shim/glue.h"
#include "shim/runtime.h"
#include "shim/structors.h"
#include "shim/symbols.h"
#include "shim/table.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUILT "libshim.so"
#define MAKEFILE_HEAD "# Builds " BUILT ". Made by 'graft shim'.\n"

enum { MAX_SHIM_BYTES = 1 << 30, MOST_COMPLAINT_LINES = 12 };

static struct error *write_file(const char *folder, const char *name, const void *bytes,
                                size_t size)
{
    scoped_free char *path = xformat("%s/%s", folder, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd < 0 ? error_os(errno, "cannot write %s", path) : file_write_fd(fd, path, bytes, size);
}

static bool has_part(const struct shim *shim, enum runtime_part part)
{
    return part == RUNTIME_COMMON || (part != RUNTIME_CTF) == shim->options.uses_lttng;
}

static void add_sources(const struct shim *shim, bool is_hosted, struct strbuf *out)
{
    for (const struct runtime_file *file = runtime_files; file->path; file++)
        if (has_part(shim, file->part) && (file->part == RUNTIME_LTTNG_HOSTED) == is_hosted &&
            !strstr(file->path, ".h"))
            strbuf_format(out, " \\\n\t    %s", file->path);
}

// These commands are written to suit both a shell and a Makefile.
static const char *formatters_compiler(const struct shim *shim)
{
    return glue_is_needed(shim) && glue_is_cxx(shim) ? "${CXX}" : "${CC}";
}

static const char *formatters_file(const struct shim *shim)
{
    return glue_is_cxx(shim) ? "formatters.cpp" : "formatters.c";
}

static void add_formatters_command(const struct shim *shim, struct strbuf *out)
{
    strbuf_format(
        out,
        "\t%s %s-O2 -g -fPIC -D_GNU_SOURCE= @formatters.flags ${CPPFLAGS} -c %s -o formatters.o\n",
        formatters_compiler(shim), glue_is_cxx(shim) ? "-std=gnu++20 " : "", formatters_file(shim));
}

// With `has_runtime`, prebuilt.o holds all but the generated files.
static void add_other_commands(const struct shim *shim, bool has_runtime, struct strbuf *out)
{
    const char *common =
        "-std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -I. -include names.h -r -nostdlib";
    strbuf_format(
        out,
        "\t${CC} %s \\\n\t    -I%s %s -ffreestanding \\\n"
        "\t    -fno-stack-protector -fno-strict-aliasing -U_FORTIFY_SOURCE -ffunction-sections \\\n"
        "\t    -fasynchronous-unwind-tables -include shim/runtime/prelude.h -o runtime.o plan.c",
        common, shim_code_folder, shim_code_flags);
    if (has_runtime)
        strbuf_add(out, " prebuilt.o");
    else
        add_sources(shim, false, out);
    bool compiles_ust = shim->options.uses_lttng && !has_runtime;
    if (compiles_ust) {
        strbuf_format(out, "\n\t${CC} %s ${CPPFLAGS} -o ust.o", common);
        add_sources(shim, true, out);
    }
    bool is_hosted = glue_is_needed(shim) || shim->options.uses_lttng;
    strbuf_format(out,
                  "\n\t${CC} -c entry_points.s -o entry_points.o\n"
                  "\t%s -shared -o " BUILT " -Wl,--version-script=versions.map,--gc-sections \\\n"
                  "\t    -Wl,-z,defs,-z,nodelete,-z,noexecstack,--eh-frame-hdr entry_points.o "
                  "runtime.o%s%s%s%s\n",
                  formatters_compiler(shim), glue_is_needed(shim) ? " formatters.o" : "",
                  compiles_ust ? " ust.o" : "",
                  shim->options.uses_lttng
                      ? " \\\n\t    -llttng-ust -llttng-ust-common -llttng-ust-tracepoint"
                      : "",
                  is_hosted ? " ${LDFLAGS} ${LDLIBS}" : " -nostdlib");
}

static void write_makefile(const struct shim *shim, struct strbuf *out)
{
    strbuf_add(out, MAKEFILE_HEAD
               "\n" BUILT ": $(filter-out %.o %.so,$(wildcard *.* */*.* */*/*.* */*/*/*.*))\n");
    if (glue_is_needed(shim))
        add_formatters_command(shim, out);
    add_other_commands(shim, false, out);
    strbuf_add(out, "\n.PHONY: clean\nclean:\n\trm -f *.o " BUILT "\n");
}

static struct error *write_formatters(const struct shim *shim, const char *folder)
{
    scoped_strbuf text = {0}, options = {0};
    TRY(glue_write(shim, &text));
    TRY(write_file(folder, formatters_file(shim), text.bytes, text.length));
    glue_write_options(shim, &options);
    return write_file(folder, "formatters.flags", strbuf_text(&options), options.length);
}

static struct error *write_sources(const struct shim *shim, const char *folder)
{
    static const struct {
        const char *name;
        void (*write)(const struct shim *shim, struct strbuf *out);
    } generated[] = {
        {"Makefile", write_makefile},
        {"plan.c", table_write},
        {"entry_points.s", symbols_write_entry_points},
        {"versions.map", symbols_write_versions},
        {"names.h", symbols_write_renamings},
    };
    for (size_t i = 0; i < COUNT_OF(generated); i++) {
        scoped_strbuf text = {0};
        generated[i].write(shim, &text);
        TRY(write_file(folder, generated[i].name, text.bytes, text.length));
    }
    for (const struct runtime_file *file = runtime_files; file->path; file++)
        if (has_part(shim, file->part))
            TRY(write_file(folder, file->path, file->text, strlen(file->text)));
    return glue_is_needed(shim) ? write_formatters(shim, folder) : NULL;
}

static struct error *explain(const struct shim *shim, char *complaints)
{
    const struct formatter_mapping *blamed = glue_find_blamed(shim, complaints);
    struct error *error =
        blamed ? error_new("%s:%zu: '%s = %s' does not compile", shim->options.types_path,
                           blamed->line, blamed->type, blamed->formatter)
               : error_new("the shim does not compile");
    // One failure inside a template brings pages of candidates.
    scoped_strbuf shown = {0};
    const char *first = complaints;
    size_t count = 0;
    for (char *line; (line = strsep(&complaints, "\n")) && count < MOST_COMPLAINT_LINES;) {
        if (strcasestr(line, "error") || strstr(line, "undefined") || strstr(line, "cannot") ||
            strstr(line, "multiple")) {
            strbuf_format(&shown, "%s%s", count ? "\n" : "", line);
            count++;
        }
    }
    if (strstr(strbuf_text(&shown), "lttng"))
        strbuf_add(&shown, "\n--lttng needs LTTng-UST's headers and libraries (liblttng-ust-dev)");
    if (!count)
        return error_hint(error,
                          "%s; a shim takes a C compiler, and C++ formatters a C++ one: install "
                          "it, or name it in CC or CXX",
                          first);
    return error_hint(error, "%s", shown.bytes);
}

static struct error *run_commands(const struct shim *shim, const char *folder, const char *commands)
{
    scoped_free char *script = xformat(
        "set -e; cd \"$0\"; : \"${CC:=cc}\" \"${CXX:=c++}\"; export LC_ALL=C\n%s", commands);
    scoped_strbuf complaints = {0};
    bool has_succeeded;
    TRY(run_program((const char *[]){"/bin/sh", "-c", script, folder, NULL}, &complaints,
                    &has_succeeded));
    strbuf_add(&complaints, "\n");
    return has_succeeded ? NULL : explain(shim, complaints.bytes);
}

// What they need of the library shows only once they are compiled.
static struct error *compile_formatters(struct shim *shim, const char *folder)
{
    TRY(write_sources(shim, folder));
    scoped_strbuf commands = {0};
    add_formatters_command(shim, &commands);
    scoped_free char *trial = xformat("%s%s -shared formatters.o -o formatters.so\n",
                                      commands.bytes, formatters_compiler(shim));
    TRY(run_commands(shim, folder, trial));
    scoped_free char *path = xformat("%s/formatters.so", folder);
    scoped(image) formatters = NULL;
    TRY(image_open(path, &formatters));
    structors_watch(shim, formatters);
    exports_add_for_formatters(shim, formatters);
    if (!shim->borrowed_data.count)
        return NULL;
    TRY(write_formatters(shim, folder));
    return run_commands(shim, folder, commands.bytes);
}

// A program may be running with the old file mapped, so that is replaced and not overwritten.
static struct error *install(const char *built, const char *path)
{
    scoped_strbuf bytes = {0};
    TRY(file_read(built, MAX_SHIM_BYTES, &bytes));
    struct stat status;
    if (lstat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        unlink(path);
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0777);
    return fd < 0 ? error_os(errno, "cannot write %s", path)
                  : file_write_fd(fd, path, bytes.bytes, bytes.length);
}

static struct error *check_output(const struct shim *shim, const char *path)
{
    struct stat library, output;
    if (stat(image_facts(shim->library)->path, &library) == 0 && stat(path, &output) == 0 &&
        library.st_dev == output.st_dev && library.st_ino == output.st_ino)
        return error_usage("-o %s would replace the library itself", path);
    return NULL;
}

static struct error *check_source_folder(const char *folder)
{
    scoped_arena arena = {0};
    scoped_vec struct strings names = {0};
    scoped_strbuf makefile = {0};
    if (error_discard(file_list_folder(folder, &arena, &names)) || !names.count)
        return NULL;
    error_discard(
        file_read(arena_format(&arena, "%s/Makefile", folder), MAX_SHIM_BYTES, &makefile));
    if (strncmp(strbuf_text(&makefile), MAKEFILE_HEAD, strlen(MAKEFILE_HEAD)) == 0)
        return NULL;
    return error_hint(error_new("%s holds other files than the source of a shim", folder),
                      "give --emit-source a new or empty folder");
}

static struct error *build_in(struct shim *shim, const char *folder, const char *output_path,
                              const char *source_folder)
{
    if (glue_is_needed(shim))
        TRY(compile_formatters(shim, folder));
    TRY(image_check(shim->library));
    if (source_folder)
        TRY(write_sources(shim, source_folder));
    if (!output_path)
        return NULL;
    TRY(write_sources(shim, folder));
    bool uses_lttng = shim->options.uses_lttng;
    size_t runtime_bytes = uses_lttng ? runtime_for_lttng_size : runtime_for_ctf_size;
    TRY(write_file(folder, "prebuilt.o", uses_lttng ? runtime_for_lttng : runtime_for_ctf,
                   runtime_bytes));
    scoped_strbuf commands = {0};
    add_other_commands(shim, runtime_bytes > 0, &commands);
    TRY(run_commands(shim, folder, commands.bytes));
    scoped_free char *built = xformat("%s/" BUILT, folder);
    TRY(symbols_check(shim, built));
    TRY(image_check(shim->library));
    return install(built, output_path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

struct error *build_shim(struct shim *shim, const char *output_path, const char *source_folder)
{
    enum { MOST_OPEN_FOLDERS = 8 };
    if (output_path)
        TRY(check_output(shim, output_path));
    if (source_folder)
        TRY(check_source_folder(source_folder));
    scoped_free char *folder = NULL;
    TRY(file_make_temporary_folder(&folder));
    struct error *error = build_in(shim, folder, output_path, source_folder);
    nftw(folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return error;
}
