#include "inject/rewrite_log.h"

enum {
    MOST_NAMES_SAID = 3,
    MOST_MESSAGES = 3, // about one object of one process
    MOST_NAMES_LISTED = 200,
};

static const struct {
    const char *before, *after; // the names
    const char *skip_reason;
} wordings[CAUSES] = {
    [CAUSE_CHANGED_BEFORE] = {"the code of ", " is not that of its file",
                              "its code is not that of its file, as if the program, a debugger or "
                              "another tracer had changed it"},
    [CAUSE_SHARED] = {"the code of ", " is in shared memory",
                      "its code is in memory that other processes may share"},
    [CAUSE_OVERWRITTEN] = {"the probes of ", " were overwritten", NULL},
    [CAUSE_SUSPENDED] = {"the probes of ", " were out while the program could change their code",
                         NULL},
    [CAUSE_DISCARDED] = {"the probes of ", " were discarded, or overwritten from the file", NULL},
    [CAUSE_DEPENDENT] = {"the probes of ", " depend on code that has changed",
                         "its probe depends on code that is not that of its file"},
    [CAUSE_SECOND_VIEW] = {"the code of ", " is mapped a second time, without probes", NULL},
};

struct finding {
    const char *name;
    enum rewrite_cause cause;
};

struct rewritten_object {
    pid_t pid;
    uint64_t pool_inode;
    const struct image *image;
    vec(struct finding) findings;
    struct map numbers; // a name -> one more than the index of its finding
    size_t message_count;
};

static void rewritten_object_free(struct rewritten_object *record)
{
    vec_fini(&record->findings);
    map_fini(&record->numbers);
    free(record);
}

void rewrite_log_fini(struct rewrite_log *log)
{
    vec_each (record, log)
        rewritten_object_free(*record);
    vec_fini(log);
}

static struct rewritten_object *find_record(struct rewrite_log *log, const struct target *target,
                                            const struct image *image)
{
    uint64_t pool_inode = target->ledger.pool_inode;
    vec_each (record, log)
        if ((*record)->pid == target->pid && (*record)->pool_inode == pool_inode &&
            (*record)->image == image)
            return *record;
    struct rewritten_object *record = xcalloc(1, sizeof *record);
    *record = (struct rewritten_object){target->pid, pool_inode, .image = image};
    vec_push(log, record);
    return record;
}

// Says whether that is news.
static bool add_finding(struct rewritten_object *record, struct finding finding)
{
    size_t number = (uintptr_t)map_get_text(&record->numbers, finding.name);
    if (!number) {
        vec_push(&record->findings, finding);
        map_put_text(&record->numbers, finding.name, (void *)record->findings.count);
        return true;
    }
    struct finding *known = &record->findings.items[number - 1];
    if (finding.cause != CAUSE_OVERWRITTEN || known->cause <= CAUSE_OVERWRITTEN)
        return false;
    known->cause = finding.cause;
    return true;
}

static void word_findings(const struct finding *findings, size_t count, size_t most_names,
                          struct strbuf *text)
{
    for (enum rewrite_cause cause = 0; cause < CAUSES; cause++) {
        size_t named = 0;
        for (size_t i = 0; i < count; i++) {
            if (findings[i].cause != cause || named++ >= most_names)
                continue;
            if (named == 1)
                strbuf_format(text, "%s%s", text->length ? "; " : "", wordings[cause].before);
            strbuf_format(text, "%s%s", named == 1 ? "" : ", ", findings[i].name);
        }
        if (named > most_names)
            strbuf_format(text, " and %zu more", named - most_names);
        if (named)
            strbuf_add(text, wordings[cause].after);
    }
}

// NULL for the exits of a function that its own probe names.
static const char *name_of(const struct units *units, const struct unit *unit,
                           const struct probe_site *site)
{
    if (site->is_probe)
        return site->stub.on_hit->subject->name;
    if (site->stub.role >= ROLE_ON_CALLER_CHECK)
        return "graft's hooks";
    if (unit->has_probe)
        return NULL;
    // Traced calls return through it, as through a cold part or the target of a tail call.
    const struct function *function = image_function_at(units->object->image, site->stub.address);
    return function && function->symbol_count ? function->symbols[0]->name : "a nameless function";
}

void rewrite_log_note(struct rewrite_log *log, struct reporter *reporter,
                      const struct target *target, const struct units *units,
                      enum rewrite_cause (*explain)(const struct unit *unit))
{
    const struct image *image = units->object->image;
    struct rewritten_object *record = NULL;
    scoped_vec vec(struct finding) news = {0};
    vec_each (site, &units->object->sites) {
        const struct unit *unit = units_at(units, site->stub.address + units->bias);
        // Code that is not there, as during a dlclose(), has no calls to miss.
        if (!unit->is_out || unit->is_absent)
            continue;
        struct finding finding = {name_of(units, unit, site), explain(unit)};
        if (!finding.name)
            continue;
        record = record ? record : find_record(log, target, image);
        if (add_finding(record, finding))
            vec_push(&news, finding);
    }
    scoped_strbuf text = {0};
    word_findings(news.items, news.count, MOST_NAMES_SAID, &text);
    if (news.count && record->message_count++ < MOST_MESSAGES)
        reporter_warn_once(reporter, error_new("%s (process %d) runs partly untraced: %s",
                                               image_facts(image)->name, target->pid, text.bytes));
}

void rewrite_log_conclude(struct rewrite_log *log, struct omissions *omissions, uint64_t pool_inode,
                          pid_t pid)
{
    size_t kept = 0;
    vec_each (each, log) {
        struct rewritten_object *record = *each;
        if (record->pool_inode != pool_inode || (pid && record->pid != pid)) {
            log->items[kept++] = record;
            continue;
        }
        scoped_strbuf text = {0};
        word_findings(record->findings.items, record->findings.count, MOST_NAMES_LISTED, &text);
        omissions_note_partly_untraced(omissions, record->pid, image_facts(record->image)->name,
                                       strbuf_text(&text));
        rewritten_object_free(record);
    }
    log->count = kept;
}

const char *rewrite_log_skip_reason(enum rewrite_cause cause)
{
    return wordings[cause].skip_reason;
}
