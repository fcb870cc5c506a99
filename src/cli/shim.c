#include "cli/command.h"
#include "control/probe_options.h"
#include "image/libraries.h"
#include "plan/request.h"
#include "shim/build.h"
#include "shim/report.h"
#include "shim/setup.h"
#include "views/text.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

struct shim_command_settings {
    struct request request;
    struct shim_options shim;
    const char *library, *output, *source_folder;
};

static struct error *set_once(const char **setting, const char *value)
{
    if (*setting)
        return error_usage("it can be given only once");
    *setting = value;
    return NULL;
}

static struct error *set_library(void *settings, const char *value)
{
    return set_once(&((struct shim_command_settings *)settings)->library, value);
}

static struct error *set_types(void *settings, const char *value)
{
    return set_once(&((struct shim_command_settings *)settings)->shim.types_path, value);
}

static struct error *set_formatters(void *settings, const char *value)
{
    return set_once(&((struct shim_command_settings *)settings)->shim.formatters_path, value);
}

static const struct option_row shim_rows[] = {
    {"library", 0, "LIB", "The shared library to trace: a path or a name", set_library, 0},
    {"output", 'o', "FILE", "The shim to build", NULL,
     offsetof(struct shim_command_settings, output)},
    {"emit-source", 0, "DIR", "Leave its source and a Makefile here", NULL,
     offsetof(struct shim_command_settings, source_folder)},
    {"lttng", 0, NULL, "Make it an LTTng-UST provider, and write no files", NULL,
     offsetof(struct shim_command_settings, shim.uses_lttng)},
    {"types", 0, "FILE", "Record types as text: one TYPE = FORMATTER a line", set_types, 0},
    {"formatters", 0, "FILE", "C or C++ source that defines the formatters", set_formatters, 0},
    {0},
};

static const struct option_group shim_options = {"Shim", shim_rows};
static const struct option_use options[] = {
    {&shim_options, 0}, {&probe_options, offsetof(struct shim_command_settings, request)}, {0}};

static void settings_fini(void *settings)
{
    request_fini(&((struct shim_command_settings *)settings)->request);
}

static struct error *open_library(const char *name, struct image **library)
{
    if (strchr(name, '/') || access(name, F_OK) == 0)
        return image_open(name, library);
    *library = libraries_find_loosely(name);
    return *library ? NULL
                    : error_hint(error_new("cannot find the library %s", name), "give its path");
}

static void print_functions(const struct shim *shim)
{
    vec_each (function, &shim->functions) {
        scoped_strbuf line = {0}, shown = {0};
        shim_report_function(*function, &line);
        text_add(&shown, line.bytes, TEXT_PLAIN);
        puts(shown.bytes);
    }
    fflush(stdout);
}

static void print_notes(const struct shim *shim)
{
    vec_each (skipped, &shim->skipped)
        command_say("skipped %s: %s", skipped->function, skipped->reason);
    size_t count = 0;
    const char *first = NULL;
    vec_each (function, &shim->functions)
        if ((*function)->is_bound_inside && !count++)
            first = (*function)->entry.class->subject->name;
    scoped_free char *more = count > 1 ? xformat(" and %zu more", count - 1) : xstrdup("");
    if (count)
        command_say("calls to %s%s are bound inside %s, so its own can't be interposed; those from "
                    "outside are traced",
                    first, more, image_facts(shim->library)->name);
    vec_each (note, &shim->notes)
        command_say("%s", *note);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    (void)status;
    struct shim_command_settings *settings = opaque;
    if (operands->words.count)
        return error_usage(
            "unexpected '%s'; name the library with --library, and functions with -f",
            operands->words.items[0]);
    if (!settings->library)
        return error_usage("name the library to trace with --library");
    if (!settings->output && !settings->source_folder)
        return error_usage("name the shim with -o, or a folder for its source with --emit-source");
    scoped(image) library = NULL;
    TRY(open_library(settings->library, &library));
    __attribute__((cleanup(shim_fini))) struct shim shim;
    struct error *error = shim_init(&shim, &settings->request, library, &settings->shim);
    if (!error)
        error = build_shim(&shim, settings->output, settings->source_folder);
    if (!error)
        print_functions(&shim);
    print_notes(&shim);
    if (!error)
        command_say("wrote %s, which traces %zu function%s of %s",
                    settings->output ?: settings->source_folder, shim.functions.count,
                    shim.functions.count == 1 ? "" : "s", image_facts(library)->name);
    return error;
}

const struct command shim_command = {
    .name = "shim",
    .summary = "Build a library that traces with LD_PRELOAD alone",
    .usage = "--library LIB [OPTION...] -o FILE",
    .examples =
        "  nm -D --defined-only libfoo.so | graft shim --library libfoo.so --functions-from - -o "
        "libshim.so\n"
        "  graft shim --library libsqlite3.so.0 --header sqlite3.h -f 'sqlite3_*' -o libshim.so\n"
        "  GRAFT_OUTPUT=trace LD_PRELOAD=./libshim.so ./app\n",
    .options = options,
    .refused_options =
        (const char *const[]){"probe", "sdt", "depth", "under", "prune", "snapshot-on", NULL},
    .settings_size = sizeof(struct shim_command_settings),
    .settings_fini = settings_fini,
    .run = run,
};
