#include "process/match.h"

#include "process/files.h"
#include "process/maps_open.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMM_BYTES = 15, SCRIPT_WORDS = 3 }; // the interpreter, an option, the script

void process_choice_fini(struct process_choice *choice)
{
    vec_fini(&choice->names);
    vec_fini(&choice->paths);
    vec_fini(&choice->uids);
    vec_fini(&choice->environment);
}

static void copy_texts(struct strings *copy, const struct strings *texts, struct arena *arena)
{
    vec_each (text, texts)
        vec_push(copy, arena_strdup(arena, *text));
}

static enum file_kind classify(const char *path)
{
    scoped(image) image = NULL;
    if (error_discard(image_open(path, &image)))
        return FILE_SCRIPT;
    const struct image_facts *facts = image_facts(image);
    return facts->header->e_type == ET_EXEC || (facts->interpreter && !facts->soname)
               ? FILE_PROGRAM
               : FILE_LIBRARY;
}

struct error *process_matcher_init(struct process_matcher *matcher,
                                   const struct process_choice *choice)
{
    *matcher = (struct process_matcher){0};
    copy_texts(&matcher->choice.names, &choice->names, &matcher->arena);
    copy_texts(&matcher->choice.paths, &choice->paths, &matcher->arena);
    copy_texts(&matcher->choice.environment, &choice->environment, &matcher->arena);
    vec_each (uid, &choice->uids)
        vec_push(&matcher->choice.uids, *uid);
    matcher->choice.is_of_any_user = choice->is_of_any_user;
    matcher->choice.has_children = choice->has_children;
    matcher->choice.is_new_only = choice->is_new_only;
    vec_each (path, &matcher->choice.paths) {
        scoped_free char *real = realpath(*path, NULL);
        struct stat status;
        if (!real || stat(real, &status) < 0)
            return error_hint(
                error_os(errno, "--path: cannot find %s", *path),
                "give the file of a program or a library; --processname takes a name");
        if (!S_ISREG(status.st_mode))
            return error_usage("--path: %s is not a program or a library", *path);
        vec_push(&matcher->files,
                 (struct matched_file){*path,
                                       arena_format(&matcher->arena, "%s" MAPS_DELETED_MARK, real),
                                       classify(real)});
    }
    return NULL;
}

void process_matcher_fini(struct process_matcher *matcher)
{
    process_choice_fini(&matcher->choice);
    vec_fini(&matcher->files);
    arena_fini(&matcher->arena);
}

// Steps through a file of /proc, such as cmdline, in which each text ends with a NUL. Returns the
// first text for NULL, and NULL after the last.
static const char *next_text(const struct strbuf *contents, const char *text)
{
    text = text ? text + strlen(text) + 1 : strbuf_text(contents);
    return text < strbuf_text(contents) + contents->length ? text : NULL;
}

static void read_program_path(pid_t tid, char path[static PATH_MAX])
{
    scoped_free char *link = xformat("/proc/%d/exe", tid);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
}

// The kernel keeps 15 bytes of a name. The rest is in the path that the process was started by.
static char *complete_name(pid_t pid, const char *start)
{
    scoped_strbuf words = {0};
    error_free(proc_read(pid, "cmdline", &words));
    const char *word = NULL;
    for (int i = 0; i < SCRIPT_WORDS && (word = next_text(&words, word)); i++)
        if (strncmp(basename(word), start, COMM_BYTES) == 0)
            return xstrndup(basename(word), strcspn(basename(word), " "));
    char path[PATH_MAX];
    read_program_path(pid, path);
    path[maps_path_length(path)] = 0;
    return xstrdup(strncmp(basename(path), start, COMM_BYTES) == 0 ? basename(path) : start);
}

static bool has_name(const struct process_matcher *matcher, pid_t pid)
{
    scoped_strbuf comm = {0};
    if (!matcher->choice.names.count || error_discard(proc_read(pid, "comm", &comm)) ||
        !comm.length)
        return false;
    strbuf_truncate(&comm, comm.length - 1);
    vec_each (name, &matcher->choice.names) {
        if (strncmp(*name, comm.bytes, COMM_BYTES) != 0)
            continue;
        scoped_free char *whole = comm.length < COMM_BYTES ? NULL : complete_name(pid, comm.bytes);
        if (!whole || strcmp(whole, *name) == 0)
            return true;
    }
    return false;
}

// Takes `fd`.
static bool is_same_file(int fd, const struct stat *file)
{
    scoped_fd owned = fd;
    struct stat status;
    return owned >= 0 && fstat(owned, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool is_mapping_of(const struct maps *maps, const struct mapping *mapping,
                          const struct stat *file)
{
    int fd = -1;
    return mapping->inode == file->st_ino && !error_discard(maps_open(maps, mapping, &fd)) &&
           is_same_file(fd, file);
}

static bool runs_program(pid_t tid, const struct matched_file *chosen, const struct stat *file)
{
    scoped_free char *link = xformat("/proc/%d/exe", tid);
    struct stat status;
    if (stat(link, &status) < 0)
        return false;
    if (status.st_nlink)
        return status.st_dev == file->st_dev && status.st_ino == file->st_ino;
    char path[PATH_MAX];
    read_program_path(tid, path);
    return status.st_dev == file->st_dev && strcmp(path, chosen->deleted_path) == 0;
}

static bool maps_library(pid_t tid, const struct matched_file *chosen, const struct stat *file)
{
    scoped_maps maps = {0};
    error_free(maps_read(tid, &maps));
    vec_each (mapping, &maps)
        if (maps_is_code(mapping) && (strcmp(mapping->path, chosen->deleted_path) == 0 ||
                                      is_mapping_of(&maps, mapping, file)))
            return true;
    return false;
}

// An editor also has the script on its command line, but only the script's process is named after
// it.
static bool runs_script(pid_t tid, const struct stat *file)
{
    scoped_strbuf words = {0};
    struct proc_status status;
    error_free(proc_read(tid, "cmdline", &words));
    const char *word = NULL;
    for (int i = 0; i < SCRIPT_WORDS && (word = next_text(&words, word)); i++)
        if (!error_discard(proc_status(tid, &status)) &&
            strncmp(basename(word), status.name, COMM_BYTES) == 0 &&
            is_same_file(process_find_file(tid, word), file))
            return true;
    return false;
}

static bool has_file(const struct process_matcher *matcher, pid_t pid)
{
    vec_each (chosen, &matcher->files) {
        struct stat file; // anew each time, since it may be rebuilt
        if (stat(chosen->path, &file) < 0)
            continue;
        if (chosen->kind == FILE_PROGRAM   ? runs_program(pid, chosen, &file)
            : chosen->kind == FILE_LIBRARY ? maps_library(pid, chosen, &file)
                                           : runs_script(pid, &file))
            return true;
    }
    return false;
}

static bool has_environment(const struct process_choice *choice, pid_t pid)
{
    scoped_strbuf variables = {0};
    if (choice->environment.count)
        error_free(proc_read(pid, "environ", &variables));
    vec_each (wanted, &choice->environment) {
        bool is_found = false;
        for (const char *variable = NULL; (variable = next_text(&variables, variable));)
            is_found |= strcmp(variable, *wanted) == 0;
        if (!is_found)
            return false;
    }
    return true;
}

bool process_matcher_matches(const struct process_matcher *matcher, pid_t pid, bool is_admitted)
{
    struct proc_status status;
    if ((!has_name(matcher, pid) && !has_file(matcher, pid)) ||
        error_discard(proc_status(pid, &status)) || status.pid != pid)
        return false;
    bool is_of_user = !matcher->choice.uids.count && (is_admitted || status.real_uid == getuid());
    is_of_user |= matcher->choice.is_of_any_user;
    vec_each (uid, &matcher->choice.uids)
        is_of_user |= status.real_uid == *uid;
    return is_of_user && has_environment(&matcher->choice, pid);
}
