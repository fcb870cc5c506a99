#include "reader/repair.h"
#include "abi/trace.h"
#include "base/file.h"
#include "cli/command.h"
#include "sinks/folder.h"
#include "sinks/metadata.h"
#include "views/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// The catalog says all that the metadata does, so that is simply made anew.
static struct error *mend_metadata(const struct folder *folder, const struct catalog *catalog,
                                   struct repair *repair)
{
    scoped_strbuf wanted = {0};
    metadata_add_head(&wanted, catalog->clock_offset_ns);
    for (uint32_t id = 0; id < catalog->classes.count; id++)
        metadata_add_class(&wanted, id, catalog->classes.items[id]->class);

    scoped_free char *path = xformat("%s/" TRACE_METADATA_FILE, folder->path);
    scoped_strbuf found = {0};
    if (!error_discard(file_read(path, wanted.length, &found)) &&
        strcmp(strbuf_text(&found), wanted.bytes) == 0)
        return NULL;
    if (unlink(path) < 0 && errno != ENOENT)
        return error_os(errno, "cannot replace %s", path);
    struct folder_file file = {.name = TRACE_METADATA_FILE, .fd = -1};
    struct error *error =
        folder_append(folder, &file, &(struct iovec){wanted.bytes, wanted.length}, 1);
    folder_file_close(&file);
    repair->files_changed++;
    return error;
}

static struct error *repair_folder(const char *path)
{
    __attribute__((cleanup(folder_fini))) struct folder folder = {.fd = -1};
    TRY(folder_lock(&folder, path));
    scoped_registry registry = {0};
    scoped_catalog catalog = {0};
    TRY(catalog_read(path, &registry, &catalog));
    struct repair repair = {0};
    TRY(repair_trace(path, &catalog, &repair));
    TRY(mend_metadata(&folder, &catalog, &repair));

    if (!repair.files_changed)
        command_say("%s needs no repair", path);
    else if (!repair.bytes_dropped && !repair.events_dropped)
        command_say("repaired %s; nothing was dropped", path);
    else
        command_say("repaired %s: dropped %s unreadable bytes, and counted %s events as lost", path,
                    text_count(repair.bytes_dropped).bytes,
                    text_count(repair.events_dropped).bytes);
    return NULL;
}

static struct error *run(void *settings, const struct operands *operands, int *status)
{
    (void)settings;
    (void)status;
    if (!operands->words.count)
        return error_usage("name the trace to repair");
    vec_each (path, &operands->words)
        TRY(repair_folder(*path));
    return NULL;
}

const struct command repair_command = {
    .name = "repair",
    .summary = "Make a trace that was cut short readable by other tools",
    .usage = "DIR...",
    .examples = "  graft repair trace && babeltrace2 trace\n",
    .options = (const struct option_use[]){{0}},
    .settings_size = 1,
    .run = run,
};
