// The two exports of the call tree. Both weigh a stack by its nanoseconds.
#include "views/export.h"
#include "views/flame_graph.h"
#include "views/printer.h"
#include "views/text.h"

struct stacks_view {
    struct printer printer;
    struct tree tree;
    struct missing_events missing;
    void (*write)(struct stacks_view *view);
};

static void write_folded(struct stacks_view *view)
{
    struct output *output = &view->printer.output;
    scoped_strbuf stack = {0};
    size_t ends[TREE_MAX_DEPTH + 1] = {0}; // of the text of the stack, at each depth
    struct tree_walk walk = {0};
    for (const struct tree_node *node;
         output_drain(output) && (node = tree_walk_next(&view->tree, &walk, true));) {
        strbuf_truncate(&stack, ends[walk.depth - 1]);
        strbuf_add(&stack, walk.depth > 1 ? ";" : "");
        size_t start = stack.length;
        text_add(&stack, traced_label(node->traced), TEXT_PLAIN);
        for (size_t i = start; i < stack.length; i++)
            if (stack.bytes[i] == ';')
                stack.bytes[i] = ':';
        ends[walk.depth] = stack.length;

        uint64_t self_ns = tree_self_ns(&view->tree, node);
        if (self_ns) {
            strbuf_add_bytes(&output->text, stack.bytes, stack.length);
            strbuf_add_char(&output->text, ' ');
            text_add_unsigned(&output->text, self_ns);
            strbuf_add_char(&output->text, '\n');
        }
    }
}

static void write_flame_graph(struct stacks_view *view)
{
    scoped_strbuf title = {0};
    vec_each (word, &view->printer.observer.registry->command)
        strbuf_format(&title, "%s%s", title.length ? " " : "", *word);
    flame_graph_write(&view->tree, title.length ? title.bytes : "graft", view->missing,
                      &view->printer.output);
}

static void stacks_open(struct observer *observer, struct thread *thread, struct call *call,
                        const struct event *entry)
{
    tree_open(&((struct stacks_view *)observer)->tree, thread, call, entry);
}

static void stacks_close(struct observer *observer, struct thread *thread, struct call *call,
                         const struct ending *ending)
{
    (void)thread;
    tree_close(&((struct stacks_view *)observer)->tree, call, ending);
}

static void stacks_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                        uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct stacks_view *)observer)->missing.lost += count;
}

static void stacks_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                             uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct stacks_view *)observer)->missing.overwritten += count;
}

static struct error *stacks_finish(struct observer *observer)
{
    struct stacks_view *view = (struct stacks_view *)observer;
    tree_link(&view->tree, TREE_BY_NAME);
    struct tree_walk walk = {0};
    const struct tree_node *node = tree_walk_next(&view->tree, &walk, true);
    while (node && !tree_self_ns(&view->tree, node))
        node = tree_walk_next(&view->tree, &walk, true);
    observer->is_empty = !node;
    view->write(view);
    return printer_finish(observer);
}

static void stacks_free(struct observer *observer)
{
    tree_fini(&((struct stacks_view *)observer)->tree);
    printer_free(observer);
}

static struct observer *stacks_new(struct output *output, void (*write)(struct stacks_view *view))
{
    static const struct observer_ops ops = {
        .open = stacks_open,
        .close = stacks_close,
        .lose = stacks_lose,
        .overwrite = stacks_overwrite,
        .finish = stacks_finish,
        .free = stacks_free,
    };
    struct stacks_view *view = printer_new(sizeof *view, &ops, output);
    view->write = write;
    return &view->printer.observer;
}

struct observer *export_folded_new(struct output *output)
{
    return stacks_new(output, write_folded);
}

struct observer *export_flame_graph_new(struct output *output)
{
    return stacks_new(output, write_flame_graph);
}
