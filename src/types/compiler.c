#include "types/compiler.h"

#include "base/file.h"
#include "base/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

struct compiler_job {
    char *folder, *input, *output;
};

static void compiler_job_free(struct compiler_job *job)
{
    if (job->folder) {
        unlink(job->input);
        unlink(job->output);
        rmdir(job->folder);
    }
    free(job->input);
    free(job->output);
    free(job->folder);
    free(job);
}
DEFINE_SCOPED(compiler_job)

static struct error *compiler_job_start(struct compiler_job *job, const char *text)
{
    scoped_free char *folder = NULL;
    TRY(file_make_temporary_folder(&folder));
    job->input = xformat("%s/input", folder);
    job->output = xformat("%s/output", folder);
    job->folder = take(folder);
    scoped_fd fd = open(job->input, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_os(errno, "cannot make %s", job->input);
    return file_write_fd(fd, job->input, text, strlen(text));
}

static struct error *compiler_job_run(const struct compiler_job *job, bool is_cxx,
                                      enum cxx_library library, const char *options,
                                      const struct strings *flags, struct strbuf *complaints,
                                      bool *has_succeeded)
{
    const char *variable = is_cxx ? "CXX" : "CC", *chosen = getenv(variable);
    if (!chosen || !*chosen)
        chosen = is_cxx ? "c++" : "cc";
    if (library == CXX_LLVM && !strstr(chosen, "clang"))
        chosen = "clang++";
    static const char *const library_options[CXX_LIBRARY_COUNT] = {
        "", "-D_GLIBCXX_USE_CXX11_ABI=1", "-D_GLIBCXX_USE_CXX11_ABI=0", "-stdlib=libc++"};
    bool leaves_llvm = library && library != CXX_LLVM && strstr(chosen, "clang");
    scoped_free char *words =
        xformat("%s -w %s %s %s %s", chosen, is_cxx ? "-std=gnu++20" : "", library_options[library],
                leaves_llvm ? "-stdlib=libstdc++" : "", options);
    scoped_vec struct strings arguments = {0};
    for (char *rest = words, *word; (word = strtok_r(rest, " ", &rest));)
        vec_push(&arguments, word);
    vec_each (flag, flags)
        vec_push(&arguments, *flag);
    const char *last[] = {job->input, "-o", job->output, NULL};
    for (size_t i = 0; i < COUNT_OF(last); i++)
        vec_push(&arguments, last[i]);
    strbuf_truncate(complaints, 0);
    struct error *error = run_program(arguments.items, complaints, has_succeeded);
    return error ? error_hint(
                       error,
                       "--header and --prototype need a compiler: install one, or name it in %s",
                       variable)
                 : NULL;
}

struct error *compiler_preprocess(bool is_cxx, enum cxx_library library, const char *text,
                                  const struct strings *flags, struct strbuf *output,
                                  struct strbuf *complaints)
{
    scoped(compiler_job) job = xcalloc(1, sizeof *job);
    bool has_succeeded;
    TRY(compiler_job_start(job, text));
    TRY(compiler_job_run(job, is_cxx, library, is_cxx ? "-E -x c++" : "-E -x c", flags, complaints,
                         &has_succeeded));
    return has_succeeded ? file_read(job->output, MAX_TEXT_BYTES, output) : NULL;
}

struct error *compiler_describe(bool is_cxx, enum cxx_library library, const char *text,
                                struct image **image, struct strbuf *complaints)
{
    scoped(compiler_job) job = xcalloc(1, sizeof *job);
    TRY(compiler_job_start(job, text));
    // Each compiler has its own flag for describing classes that other units would describe, and
    // clang is recognised by how it marks its built-in text.
    bool is_clang = strstr(text, "\"<built-in>\" 3");
    scoped_free char *options =
        xformat("-g -fno-eliminate-unused-debug-types -shared -fPIC %s %s",
                is_clang ? "-fstandalone-debug -ferror-limit=0"
                : is_cxx ? "-femit-class-debug-always"
                         : "",
                is_cxx ? "-fno-access-control -x c++-cpp-output" : "-nostdlib -x cpp-output");
    bool has_succeeded;
    TRY(compiler_job_run(job, is_cxx, library, options, &(struct strings){0}, complaints,
                         &has_succeeded));
    if (has_succeeded) {
        TRY(image_open(job->output, image));
        snapshot_load(image_snapshot(*image), 0, UINT64_MAX); // while the file is still there
        image_dwarf(*image);
    }
    return NULL;
}
