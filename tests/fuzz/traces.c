// A stored trace. The first byte chooses the view; the catalog, two stream files and perhaps the
// stream of removed events follow, with a separator between each two.
#include "abi/trace.h"
#include "fuzz.h"
#include "reader/trace.h"
#include "views/export.h"
#include "views/report.h"
#include "views/show.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "trace"

static const char separator[] = "NEXTFILE";

static struct observer *text_view(struct output *output)
{
    return show_text_new(output, true);
}

static struct observer *report_view(struct output *output)
{
    static struct row_options rows = {.order = profile_orders, .has_histograms = true};
    static const struct report_options options = {&rows, TABLE_JSON, .has_tree = true,
                                                  .slowest = 3};
    if (!rows.grouping.keys.count) {
        error_free(grouping_add_key(&rows.grouping, "return"));
        error_free(grouping_add_key(&rows.grouping, "tid"));
        error_free(grouping_set_measure(&rows.grouping, MEASURE_SUM, "return"));
    }
    return report_new(output, &options);
}

static struct observer *(*const views[])(struct output *output) = {
    show_json_new,     text_view,         report_view,           export_perfetto_new,
    export_chrome_new, export_folded_new, export_flame_graph_new};

static void write_trace(const uint8_t *at, const uint8_t *end)
{
    static const char *const paths[] = {
        FOLDER "/" TRACE_CATALOG_FILE, FOLDER "/" TRACE_STREAM_PREFIX "0",
        FOLDER "/" TRACE_STREAM_PREFIX "1", FOLDER "/" TRACE_REMOVED_FILE};
    enum { OPTIONAL = COUNT_OF(paths) - 1 };
    mkdir(FOLDER, 0700);
    remove(paths[OPTIONAL]);
    for (size_t i = 0; i < OPTIONAL || (i == OPTIONAL && at < end); i++) {
        const uint8_t *next = memmem(at, (size_t)(end - at), separator, strlen(separator));
        fuzz_write_file(paths[i], at, (size_t)((next ? next : end) - at));
        at = next ? next + strlen(separator) : end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    write_trace(data + 1, data + size);
    scoped_vec struct strings folders = {0};
    vec_push(&folders, FOLDER);
    scoped_trace trace = {.folders = &folders};
    scoped(observer) view = views[*data % COUNT_OF(views)](&(struct output){.fd = -1});
    error_free(trace_read(&trace, view));
    return 0;
}
