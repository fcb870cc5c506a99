#include "views/flame_graph.h"

#include "base/utf8.h"
#include "views/flame_graph_script.h"
#include "views/text.h"

#include <inttypes.h>
#include <string.h>

// In pixels.
enum { WIDTH = 1200, MARGIN = 10, CHARACTER = 7, ROW = 18, HEADER = 44, FOOTER = 44 };
enum { SPAN = WIDTH - 2 * MARGIN, TEXT_INSET = 4, MAX_TITLE_BYTES = 110 };

// A frame below this part of the whole is left out. That is 1/20 of a pixel, for zoom to enlarge.
enum { FINEST_PART = 20 * SPAN };

static const char style[] =
    "text { font: 11.5px 'DejaVu Sans Mono', Menlo, Consolas, monospace; fill: #221a14; }\n"
    "#heading { font-size: 15px; font-weight: bold; }\n"
    "#totals, #matched { text-anchor: end; fill: #6b625a; }\n"
    "#reset { fill: #1a5fb4; cursor: pointer; display: none; }\n"
    ".frame { cursor: pointer; }\n"
    ".frame text { pointer-events: none; }\n"
    ".frame:hover rect { stroke: #221a14; stroke-width: 0.7; }\n"
    ".outer { opacity: 0.5; }\n"
    ".match rect { fill: #c9a0ff; }\n"
    "input { box-sizing: border-box; width: 100%; height: 100%; font: 12px monospace; }\n";

static bool is_drawn(const struct tree *tree, const struct tree_node *node)
{
    return node->total_ns && node->total_ns >= tree->items->total_ns / FINEST_PART;
}

// The same name has the same colour, in every picture.
static void add_fill(struct strbuf *out, const char *name)
{
    uint64_t hash = map_hash(name, strlen(name));
    strbuf_format(out, "fill=\"#%02x%02x%02x\"", (unsigned)(236 + hash % 20),
                  (unsigned)(125 + (hash >> 8) % 90), (unsigned)(70 + (hash >> 24) % 40));
}

static void add_fitted(struct strbuf *out, const char *text, size_t room)
{
    size_t length = strlen(text);
    if (length <= room) {
        text_add(out, text, TEXT_XML);
    } else if (room >= 3) {
        text_add_escaped(out, text, utf8_trim_cut(text, room - 1), TEXT_XML);
        strbuf_add(out, "…");
    }
}

static void add_frame(struct strbuf *out, const struct tree *tree, const struct tree_node *node,
                      uint64_t start_ns, unsigned depth, unsigned bottom)
{
    const char *name = node->traced ? traced_label(node->traced) : "all";
    double whole = (double)tree->items->total_ns, share = (double)node->total_ns / whole;
    double x = (double)MARGIN + (double)SPAN * (double)start_ns / whole;
    double width = (double)SPAN * share, inset = TEXT_INSET;
    unsigned y = bottom - (depth + 1) * ROW;

    strbuf_add(out, "<g class=\"frame\" data-name=\"");
    text_add(out, name, TEXT_XML);
    strbuf_format(
        out, "\" data-start=\"%" PRIu64 "\" data-time=\"%" PRIu64 "\" data-depth=\"%u\"><title>",
        start_ns, node->total_ns, depth);
    text_add(out, name, TEXT_XML);
    strbuf_format(out, " (%s, %.2f%%", text_duration(node->total_ns).bytes, 100 * share);
    if (node->traced)
        strbuf_format(out, ", %s call%s", text_count(node->calls).bytes,
                      node->calls == 1 ? "" : "s");
    strbuf_format(out, ")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" ",
                  x, y, width > 2 ? width - 0.5 : width, ROW - 1);
    add_fill(out, name);
    strbuf_format(out, "/><text x=\"%.2f\" y=\"%u\">", x + inset, y + ROW - 5);
    add_fitted(out, name, width > inset ? (size_t)(width - inset) / CHARACTER : 0);
    strbuf_add(out, "</text></g>\n");
}

static unsigned deepest(const struct tree *tree)
{
    unsigned depth = 0;
    struct tree_walk walk = {0};
    for (const struct tree_node *node = tree->items;
         (node = tree_walk_next(tree, &walk, is_drawn(tree, node)));)
        if (is_drawn(tree, node) && walk.depth > depth)
            depth = walk.depth;
    return depth;
}

static void add_frames(struct output *output, const struct tree *tree, unsigned bottom)
{
    uint64_t next_ns[TREE_MAX_DEPTH + 2] = {0}; // where the next frame of each depth starts
    struct tree_walk walk = {0};
    for (const struct tree_node *node = tree->items; node && output_drain(output);
         node = tree_walk_next(tree, &walk, is_drawn(tree, node))) {
        uint64_t start_ns = next_ns[walk.depth + 1] = next_ns[walk.depth];
        next_ns[walk.depth] += node->total_ns;
        if (is_drawn(tree, node))
            add_frame(&output->text, tree, node, start_ns, walk.depth, bottom);
    }
}

static void add_heading(struct strbuf *out, const struct tree *tree, const char *title,
                        struct missing_events missing)
{
    strbuf_format(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    add_fitted(out, title,
               MAX_TITLE_BYTES - 10U - (missing.lost ? 20U : 0) - (missing.overwritten ? 28U : 0));
    strbuf_format(out, "</text>\n<text id=\"totals\" x=\"%d\" y=\"26\">%s in traced calls",
                  WIDTH - MARGIN, text_duration(tree->items->total_ns).bytes);
    if (missing.lost)
        strbuf_format(out, ", %s events lost", text_count(missing.lost).bytes);
    if (missing.overwritten)
        strbuf_format(out, ", %s events overwritten", text_count(missing.overwritten).bytes);
    strbuf_add(out, "</text>\n");
}

// The script reveals the search box, which is of no use without it.
static void add_controls(struct strbuf *out, unsigned top)
{
    enum { BOX_WIDTH = 220, RESET_WIDTH = 90 };
    int box_x = WIDTH - MARGIN - BOX_WIDTH;
    strbuf_format(out,
                  "<text id=\"reset\" x=\"%d\" y=\"%u\">Reset zoom</text>\n"
                  "<text id=\"details\" x=\"%d\" y=\"%u\"></text>\n"
                  "<text id=\"matched\" x=\"%d\" y=\"%u\"></text>\n"
                  "<foreignObject id=\"box\" x=\"%d\" y=\"%u\" width=\"%d\" height=\"24\" "
                  "display=\"none\"><input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" "
                  "type=\"search\" placeholder=\"Search (press /)\"/></foreignObject>\n",
                  MARGIN, top + 26, MARGIN + RESET_WIDTH, top + 26, box_x - MARGIN, top + 26, box_x,
                  top + 10, BOX_WIDTH);
}

void flame_graph_write(const struct tree *tree, const char *title, struct missing_events missing,
                       struct output *output)
{
    struct strbuf *out = &output->text;
    unsigned bottom = HEADER + (deepest(tree) + 1) * ROW, height = bottom + FOOTER;
    strbuf_format(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" data-margin=\"%d\" data-character=\"%d\" "
                  "data-inset=\"%d\">\n<style>\n%s</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fffdf9\"/>\n",
                  WIDTH, height, WIDTH, height, MARGIN, CHARACTER, TEXT_INSET, style);
    add_heading(out, tree, title, missing);
    add_frames(output, tree, bottom);
    add_controls(out, bottom);
    strbuf_format(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", FLAME_GRAPH_SCRIPT);
}
