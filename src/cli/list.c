#include "base/file.h"
#include "base/map.h"
#include "cli/command.h"
#include "cli/list_output.h"
#include "cli/terminal.h"
#include "control/probe_options.h"
#include "image/libraries.h"
#include "plan/request.h"
#include "process/maps_open.h"
#include "process/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct list_settings {
    struct request request;
    bool is_json, lists_sdt;
    const char *variables_at;
    pid_t pid;
};

struct lister {
    const struct list_settings *settings;
    struct plan *plan;
    struct list_output output;
};

static struct error *set_pid(void *settings, const char *value)
{
    uint64_t pid;
    TRY(options_number(value, 1, INT32_MAX, &pid));
    ((struct list_settings *)settings)->pid = (pid_t)pid;
    return NULL;
}

static struct error *add_exclude(void *settings, const char *value)
{
    struct request *request = &((struct list_settings *)settings)->request;
    request_push(request, &request->excludes, value);
    return NULL;
}

static struct error *add_whitelist(void *settings, const char *value)
{
    request_add(&((struct list_settings *)settings)->request, SELECTOR_WHITELIST, value);
    return NULL;
}

static struct error *add_source(void *settings, const char *value)
{
    request_add(&((struct list_settings *)settings)->request, SELECTOR_SOURCE, value);
    return NULL;
}

static const struct option_group list_options = {
    "Options",
    (const struct option_row[]){
        {"pid", 'p', "PID", "List what a running process has loaded", set_pid, 0},
        {"functions-from", 0, "FILE", "List the functions of a whitelist; - is stdin",
         add_whitelist, 0},
        {"source", 0, "[OBJECT:]GLOB", "List the functions defined in these source files",
         add_source, 0},
        {"exclude", 'x', "[OBJECT:]PATTERN", "Leave out these functions", add_exclude, 0},
        {"sdt", 0, NULL, "List sys/sdt.h probes; patterns are PROVIDER:NAME", NULL,
         offsetof(struct list_settings, lists_sdt)},
        {"variables", 0, "FILE:LINE", "List what --field can read at a line, or any --probe place",
         NULL, offsetof(struct list_settings, variables_at)},
        {"json", 0, NULL, "Print one JSON object a line", NULL,
         offsetof(struct list_settings, is_json)},
        {0},
    }};

static struct error *open_named(const char *name, struct libraries *images)
{
    struct stat status;
    bool is_path = strchr(name, '/') || (stat(name, &status) == 0 && !S_ISDIR(status.st_mode));
    scoped_free char *path = is_path ? xstrdup(name) : file_find_command(name);
    struct image *image = path ? NULL : libraries_find_loosely(name);
    if (!path && !image)
        return error_hint(error_new("there is no file, command or library named '%s'", name),
                          "give its path");
    if (path)
        TRY(image_open(path, &image));
    vec_push(images, image);
    return NULL;
}

static struct error *open_process(pid_t pid, struct libraries *images)
{
    scoped_maps maps = {0};
    scoped(error) denial = maps_read(pid, &maps);
    struct proc_status status;
    if (denial && denial->os_code == EACCES && !error_discard(proc_status(pid, &status))) {
        TRY(proc_check_owner(&status));
        return error_hint(
            take(denial),
            "it is not dumpable, or is more privileged than graft; run graft as root");
    }
    TRY(take(denial));
    scoped_map seen = {0};
    vec_each (mapping, &maps) {
        if (!maps_is_code(mapping) || map_get_text(&seen, mapping->path))
            continue;
        map_put_text(&seen, mapping->path, mapping);
        struct image *image;
        scoped(error) error = maps_open_image(&maps, mapping, &image);
        scoped_free char *cause = error ? reporter_word_error(error) : NULL;
        if (cause)
            command_say("%s is not listed: %s", mapping->path, cause);
        else
            vec_push(images, image);
    }
    return images->count ? NULL : error_new("process %d has no program that can be read", pid);
}

static struct error *list_image(struct lister *lister, struct image *image, bool is_main)
{
    lister->output.object = image_facts(image);
    if (image_symbols_warning(image))
        command_say("%s", image_symbols_warning(image));
    if (lister->settings->variables_at) {
        scoped_vec struct listed_variables rows = {0};
        listing_variables(lister->plan, image, is_main, &rows);
        TRY(image_check(image));
        list_output_variables(&lister->output, &rows);
    } else if (lister->settings->lists_sdt) {
        scoped_vec struct listed_sites rows = {0};
        listing_sdt(lister->plan, image, is_main, &rows);
        TRY(image_check(image));
        list_output_sites(&lister->output, &rows);
    } else {
        scoped_vec struct listed_functions rows = {0};
        listing_functions(lister->plan, image, is_main, &rows);
        TRY(image_check(image));
        list_output_functions(&lister->output, &rows);
    }
    return NULL;
}

static struct error *add_selectors(struct list_settings *settings, const struct strings *words)
{
    size_t first = settings->pid ? 0 : 1; // the first word names the file
    struct request *request = &settings->request;
    bool is_functions = !settings->lists_sdt && !settings->variables_at;
    if (!is_functions && request->selectors.count)
        return error_usage("--functions-from and --source choose among functions alone");
    if (settings->variables_at && (words->count > first || settings->lists_sdt))
        return error_usage("--variables takes no pattern, and does not go with --sdt");
    if (settings->variables_at)
        request_add(request, SELECTOR_INSTRUCTION, settings->variables_at);
    for (size_t i = first; i < words->count; i++)
        request_add(request, is_functions ? SELECTOR_FUNCTION : SELECTOR_SDT, words->items[i]);
    return NULL;
}

static struct error *report_misses(struct lister *lister)
{
    TRY(plan_check(lister->plan));
    scoped_vec struct strings sentences = {0};
    plan_list_suffixes(lister->plan, &sentences);
    plan_list_losses(lister->plan, NULL, &sentences);
    size_t remark_count = sentences.count;
    plan_list_unmatched(lister->plan, &sentences);
    vec_each (sentence, &sentences) {
        if (!lister->output.row_count && sentence == vec_last(&sentences) &&
            sentences.count > remark_count)
            return error_new("%s", *sentence);
        command_say("%s", *sentence);
    }
    return NULL;
}

static struct error *run_list(void *untyped, const struct operands *operands, int *status)
{
    (void)status;
    struct list_settings *settings = untyped;
    TRY(add_selectors(settings, &operands->words));
    bool has_patterns = settings->request.selectors.count;
    if (!has_patterns)
        request_add(&settings->request, settings->lists_sdt ? SELECTOR_SDT : SELECTOR_FUNCTION,
                    "*");

    scoped_libraries images = {0};
    scoped_libraries needed = {0};
    scoped(plan) plan = NULL;
    TRY(plan_new(&settings->request, &plan));
    if (settings->pid)
        TRY(open_process(settings->pid, &images));
    else if (operands->words.count)
        TRY(open_named(operands->words.items[0], &images));
    if (!images.count)
        return error_usage("name a file, a library or a command, or give -p PID");
    scoped_output out = {0};
    TRY(output_open(&out, "-"));
    TRY(terminal_choose_color(NULL, &out));
    struct lister lister = {settings, plan, {.out = &out, .is_json = settings->is_json}};
    vec_each (image, &images)
        TRY(list_image(&lister, *image, image == images.items));
    if (!settings->pid && has_patterns && listing_narrow(plan))
        libraries_open_needed(images.items[0], &needed);
    vec_each (image, &needed)
        TRY(list_image(&lister, *image, false));

    TRY(output_flush(&out));
    if (has_patterns)
        return report_misses(&lister);
    if (!lister.output.row_count)
        command_say("%s has no %s", image_facts(images.items[0])->name,
                    settings->lists_sdt ? "SDT probes" : "functions to list");
    return NULL;
}

static void list_settings_fini(void *settings)
{
    request_fini(&((struct list_settings *)settings)->request);
}

const struct command list_command = {
    .name = "list",
    .summary = "Show what can be traced in a program, a library or a process",
    .usage = "[OPTION...] FILE|LIBRARY|COMMAND|-p PID [PATTERN...]",
    .examples = "  graft list ./app 'geo::*'\n"
                "  graft list --header sqlite3.h libsqlite3.so.0 'sqlite3_prepare*'\n"
                "  graft list --sdt python3\n"
                "  graft list --variables parser.c:120 ./app\n",
    .options =
        (const struct option_use[]){
            {&list_options, 0},
            {&probe_type_options, offsetof(struct list_settings, request)},
            {0},
        },
    .settings_size = sizeof(struct list_settings),
    .settings_fini = list_settings_fini,
    .run = run_list,
};
