#include "kernel/classes.h"

#include "event/style.h"
#include "libc/functions.h"

#include <asm/unistd.h>
#include <fnmatch.h>
#include <string.h>

static const struct syscall_row {
    const char *name;
    uint64_t number;
} syscall_rows[] = {
#include "kernel/syscall_names.inc"
};

// The calls that have no row share one class, as in LTTng, whose first field is the number.
static const char nameless_name[] = "unknown";

// What the lists ask for.
struct choice {
    bool rows[COUNT_OF(syscall_rows)];
    vec(uint64_t) nameless; // numbers that have no row
    bool is_all;
};

static void process_choice_fini(struct choice *choice)
{
    vec_fini(&choice->nameless);
}
#define scoped_choice __attribute__((cleanup(process_choice_fini))) struct choice

static const struct layout address = {.kind = LAYOUT_ADDRESS, .size = 8};
static const struct layout path = {.kind = LAYOUT_STRING, .size = 8, .count = MOST_PATH_BYTES};
static const struct layout truth = {.kind = LAYOUT_BOOL, .size = 1};
static const struct layout signed_32 = {.kind = LAYOUT_INTEGER, .size = 4, .is_signed = true};
static const struct layout unsigned_32 = {.kind = LAYOUT_INTEGER, .size = 4};
static const struct layout signed_64 = {.kind = LAYOUT_INTEGER, .size = 8, .is_signed = true};
static const struct layout unsigned_64 = {.kind = LAYOUT_INTEGER, .size = 8};

void kernel_classes_fini(struct kernel_classes *classes)
{
    map_fini(&classes->syscalls);
    vec_fini(&classes->path_tracepoints);
    arena_fini(&classes->arena);
}

// Returns whether `word` names any system call. Any number does, as the kernel may be a newer one.
static bool choose_word(const char *word, struct choice *choice)
{
    bool is_all = strcmp(word, "all") == 0 || strcmp(word, "*") == 0;
    uint64_t number = strtoull(word, NULL, 10);
    bool is_number = !word[strspn(word, "0123456789")] && *word && number <= INT32_MAX;
    bool has_row = false;
    for (size_t i = 0; i < COUNT_OF(syscall_rows); i++) {
        bool matches = is_all || (is_number ? syscall_rows[i].number == number
                                            : fnmatch(word, syscall_rows[i].name, 0) == 0);
        choice->rows[i] |= matches;
        has_row |= matches;
    }
    choice->is_all |= is_all;
    if (is_number && !has_row)
        vec_push(&choice->nameless, number);
    return is_number || has_row;
}

static struct error *choose(const struct strings *lists, struct choice *choice)
{
    vec_each (list, lists) {
        scoped_free char *copy = xstrdup(*list);
        for (char *rest = copy, *word; (word = strsep(&rest, ", "));)
            if (!choose_word(word, choice) && (*word || !**list))
                return error_hint(error_usage("--syscall: '%s' is no system call", word),
                                  "syscalls(2) lists them; a glob such as 'open*' and 'all' work "
                                  "too, and so does the number of one that is newer than graft");
    }
    return NULL;
}

struct error *kernel_classes_check(const struct strings *lists)
{
    scoped_choice choice = {0};
    return choose(lists, &choice);
}

// tracefs gives every argument 8 bytes, but the upper half of a smaller one's register is rubbish.
static const struct layout *layout_of(const char *type)
{
    static const struct {
        const char *name;
        const struct layout *layout;
    } known[] = {
        {"int", &signed_32},          {"pid_t", &signed_32},
        {"clockid_t", &signed_32},    {"key_t", &signed_32},
        {"timer_t", &signed_32},      {"mqd_t", &signed_32},
        {"rwf_t", &signed_32},        {"__s32", &signed_32},
        {"key_serial_t", &signed_32}, {"unsigned int", &unsigned_32},
        {"unsigned", &unsigned_32},   {"u32", &unsigned_32},
        {"__u32", &unsigned_32},      {"uid_t", &unsigned_32},
        {"gid_t", &unsigned_32},      {"qid_t", &unsigned_32},
        {"umode_t", &unsigned_32},    {"long", &signed_64},
        {"off_t", &signed_64},        {"loff_t", &signed_64},
    };
    if (strchr(type, '*'))
        return &address;
    type += strncmp(type, "const ", strlen("const ")) == 0 ? strlen("const ") : 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(type, known[i].name) == 0)
            return known[i].layout;
    return &unsigned_64;
}

// A few are known by another name inside the kernel.
static struct tep_event *find_format(struct tracefs *tracefs, const char *name)
{
    scoped_free char *plain = xformat("sys_enter_%s", name);
    scoped_free char *renamed = xformat("sys_enter_new%s", name);
    struct tep_event *format = tracefs_find(tracefs, "syscalls", plain);
    return format ? format : tracefs_find(tracefs, "syscalls", renamed);
}

static uint32_t add_arguments(struct arena *arena, struct tep_event *format,
                              struct path_tracepoint *paths, struct field *fields)
{
    uint32_t count = 0;
    for (; !format && count < SYSCALL_ARGUMENTS; count++)
        fields[count] = (struct field){
            .name = arena_format(arena, "arg%u", count), .layout = &address, .is_guessed = true};
    for (const struct tep_format_field *field = format ? format->format.fields : NULL;
         field && count < SYSCALL_ARGUMENTS; field = field->next)
        if (field->size == sizeof(uint64_t) && strncmp(field->name, "__", 2) != 0)
            fields[count++] = (struct field){
                .name = arena_strdup(arena, field->name),
                .layout = paths_add(paths, format, field) ? &path : layout_of(field->type)};
    return count;
}

static const struct layout *with_style(struct arena *arena, const struct layout *layout,
                                       const char *style)
{
    struct layout *copy = arena_copy(arena, layout, 1, sizeof *layout);
    copy->style = style_fits(style_find(style), layout) ? style_find(style) : NULL;
    return copy->style ? copy : layout;
}

// A system call takes the flags that its wrapper in the C library does, in the same places.
static void add_styles(struct arena *arena, const char *name, struct field *fields, uint32_t count)
{
    static const char *const wrappers[][2] = {
        {"newfstatat", "fstatat"},         {"faccessat2", "faccessat"},
        {"fchmodat2", "fchmodat"},         {"rt_sigaction", "sigaction"},
        {"rt_sigprocmask", "sigprocmask"}, {"eventfd2", "eventfd"},
        {"fadvise64", "posix_fadvise"},    {"tkill", "kill"},
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        name = strcmp(name, wrappers[i][0]) == 0 ? wrappers[i][1] : name;
    const struct libc_function *wrapper = libc_find_function(name);
    for (uint32_t i = 0; wrapper && i < count; i++)
        if (fields[i].layout->kind == LAYOUT_INTEGER)
            fields[i].layout = with_style(arena, fields[i].layout,
                                          libc_text_at(libc_parameter_note(wrapper, i)->style));
}

static struct event_class *make_class(struct arena *arena, const char *name,
                                      struct tep_event *format, struct path_tracepoint *paths)
{
    struct field *fields = arena_alloc(arena, SYSCALL_ARGUMENTS + 3, sizeof *fields);
    uint32_t count = 0;
    if (name == nameless_name)
        fields[count++] = (struct field){.name = "number", .layout = &signed_32};
    count += add_arguments(arena, format, paths, fields + count);
    add_styles(arena, name, fields, count);
    fields[count++] = (struct field){
        "retval", FIELD_RESULT, with_style(arena, &signed_64, "negated_error"), .is_checked = true};
    fields[count++] =
        (struct field){.name = "duration_ns", .layout = &unsigned_64, .is_checked = true};
    struct event_class class = {
        .kind = EVENT_SYSCALL,
        .name = arena_format(arena, "syscall_%s", name),
        .subject = arena_copy(arena, &(struct subject){.name = name}, 1, sizeof(struct subject)),
        .fields = fields,
        .field_count = count,
    };
    return arena_copy(arena, &class, 1, sizeof class);
}

void kernel_classes_add(struct kernel_classes *classes, const struct strings *lists,
                        struct tracefs *tracefs)
{
    scoped_choice choice = {0};
    error_free(choose(lists, &choice));
    for (size_t i = 0; i < COUNT_OF(syscall_rows); i++) {
        const char *name = syscall_rows[i].name;
        struct path_tracepoint paths = {.number = (int32_t)syscall_rows[i].number};
        if (choice.rows[i])
            map_put(&classes->syscalls, syscall_rows[i].number,
                    make_class(&classes->arena, name, find_format(tracefs, name), &paths));
        if (paths.count)
            vec_push(&classes->path_tracepoints, paths);
    }
    struct event_class *nameless = make_class(&classes->arena, nameless_name, NULL, NULL);
    vec_each (number, &choice.nameless)
        map_put(&classes->syscalls, *number, nameless);
    classes->all_others = choice.is_all ? nameless : NULL;
}

const struct event_class *kernel_classes_find(const struct kernel_classes *classes, int32_t number)
{
    const struct event_class *class = map_get(&classes->syscalls, (uint64_t)number);
    return class ? class : classes->all_others;
}

static void put(struct kernel_event *event, uint64_t value, uint32_t size)
{
    memcpy(event->payload + event->size, &value, size);
    event->size += (uint16_t)size;
}

// `paths` may be NULL, or those of another call.
static void put_path(struct kernel_event *event, uint64_t remote_addr,
                     const struct path_copies *paths)
{
    enum { OTHER_BYTES = 72 }; // the most that the rest of an event takes
    const struct path_copy *copy = NULL;
    for (uint32_t i = 0; paths && i < paths->count; i++)
        copy = paths->paths[i].remote_addr == remote_addr ? &paths->paths[i] : copy;
    size_t room = sizeof event->payload - OTHER_BYTES;
    size_t length = copy && room > event->size ? strnlen(copy->text, room - event->size) : 0;
    put(event,
        !remote_addr         ? VALUE_NULL
        : !copy              ? VALUE_UNAVAILABLE
        : copy->text[length] ? VALUE_CUT
                             : copy->state,
        1);
    memcpy(event->payload + event->size, copy ? copy->text : "", length);
    event->size += (uint16_t)length;
    put(event, 0, 1);
}

static void put_checked(struct kernel_event *event, bool is_known, uint64_t value)
{
    put(event, is_known ? VALUE_OK : VALUE_UNAVAILABLE, 1);
    put(event, value, is_known ? sizeof value : 0);
}

struct kernel_event kernel_classes_syscall(const struct event_class *class, int32_t number,
                                           const uint64_t arguments[SYSCALL_ARGUMENTS],
                                           const struct path_copies *paths, uint64_t start_ns,
                                           uint64_t end_ns, int64_t result)
{
    struct kernel_event event = {.class = class, .time_ns = start_ns};
    uint32_t first = class->subject->name == nameless_name;
    put(&event, (uint64_t)number, first ? sizeof number : 0);
    for (uint32_t i = first; i + 2 < class->field_count; i++)
        if (class->fields[i].layout == &path)
            put_path(&event, arguments[i - first], paths && paths->number == number ? paths : NULL);
        else
            put(&event, arguments[i - first], class->fields[i].layout->size);
    // The program never sees these results: it gets EINTR, or the call is made again.
    enum { ERESTARTSYS = 512, ERESTART_RESTARTBLOCK = 516, LAST_ERRNO = 4095 };
    bool is_interrupted = result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
    event.has_failed = end_ns && !is_interrupted && result < 0 && result >= -LAST_ERRNO;
    put_checked(&event, end_ns && !is_interrupted, (uint64_t)result);
    put_checked(&event, end_ns, end_ns - start_ns);
    return event;
}

struct kernel_event kernel_classes_off_cpu(uint64_t start_ns, uint64_t end_ns, bool was_preempted)
{
    static const struct subject subject = {.name = "off_cpu"};
    static const struct field fields[] = {
        {.name = "duration_ns", .layout = &unsigned_64, .is_checked = true},
        {.name = "preempted", .layout = &truth},
    };
    static const struct event_class class = {.kind = EVENT_OFF_CPU,
                                             .name = "off_cpu",
                                             .subject = &subject,
                                             .fields = fields,
                                             .field_count = COUNT_OF(fields)};
    struct kernel_event event = {.class = &class, .time_ns = start_ns};
    put_checked(&event, end_ns, end_ns - start_ns);
    put(&event, was_preempted, 1);
    return event;
}
