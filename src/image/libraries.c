#include "image/libraries.h"

#include "base/file.h"
#include "base/saved_root.h"
#include "image/cursor.h"
#include "image/internal.h"

#include <string.h>

enum { MAX_CONFIGURATION_SIZE = 64 << 20, MAX_LIBRARIES = 4096 };

struct library_request {
    const char *name;
    const struct image *requester, *program; // either may be NULL
};

// Libraries are looked for in the root that the program is in.
static uint64_t root_of(const struct library_request *request)
{
    return request->program ? request->program->file.root : SAVED_ROOT_OWN;
}

static bool read_configuration(const struct library_request *request, const char *path,
                               struct strbuf *text)
{
    scoped_fd fd = saved_root_open(root_of(request), path);
    return fd >= 0 && !error_discard(file_read_fd(fd, path, MAX_CONFIGURATION_SIZE, text));
}

// The loader passes over what it can't load, such as a 32-bit library of the right name.
static struct image *try_open(const struct library_request *request, const char *path)
{
    struct image *image = NULL;
    struct file_location location = {.root = root_of(request), .path = path};
    int fd = saved_root_open(location.root, path);
    return fd < 0 || error_discard(image_open_fd(fd, path, &location, &image)) ? NULL : image;
}

static char *expand_origin(const char *path, const struct image *owner)
{
    static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
    for (size_t i = 0; owner && i < COUNT_OF(spellings); i++) {
        if (strncmp(path, spellings[i], strlen(spellings[i])) == 0) {
            scoped_free char *origin = elf_file_folder(&owner->file);
            return xformat("%s%s", origin, path + strlen(spellings[i]));
        }
    }
    return xstrdup(path);
}

static struct image *search_folders(const struct library_request *request, const char *list,
                                    const struct image *owner)
{
    if (!list || !*list)
        return NULL;
    scoped_free char *copy = xstrdup(list);
    for (char *rest = copy, *item; (item = strsep(&rest, ":;\n"));) {
        scoped_free char *folder = expand_origin(*item ? item : ".", owner);
        scoped_free char *path = xformat("%s/%s", folder, request->name);
        struct image *image = try_open(request, path);
        if (image)
            return image;
    }
    return NULL;
}

static const char *dynamic_text(const struct image *image, int64_t tag)
{
    return image ? image_dynamic_text(image, image_dynamic_value(image, tag)) : NULL;
}

static struct image *search_tag(const struct library_request *request, const struct image *owner,
                                int64_t tag)
{
    return search_folders(request, dynamic_text(owner, tag), owner);
}

static struct image *search_glibc_cache(const struct library_request *request)
{
    static const char magic[] = "glibc-ld.so.cache1.1";
    scoped_strbuf cache = {0};
    if (!read_configuration(request, "/etc/ld.so.cache", &cache))
        return NULL;
    // A table in an older format may come first.
    const char *start = memmem(strbuf_text(&cache), cache.length, magic, strlen(magic));
    if (!start)
        return NULL;
    size_t size = cache.length - (size_t)(start - cache.bytes);
    struct byte_cursor rows = {.at = (const uint8_t *)start, .end = (const uint8_t *)start + size};
    cursor_skip(&rows, strlen(magic));
    uint64_t count = cursor_unsigned(&rows, 4);
    cursor_skip(&rows, 24); // the rest of the header

    for (uint64_t i = 0; i < count && !rows.has_failed; i++) {
        cursor_skip(&rows, 4); // the ABI, which opening the file checks
        uint64_t key = cursor_unsigned(&rows, 4), path = cursor_unsigned(&rows, 4);
        cursor_skip(&rows, 4);
        bool needs_cpu_features = cursor_unsigned(&rows, 8);
        if (needs_cpu_features || key >= size || path >= size ||
            strcmp(start + key, request->name) != 0)
            continue;
        struct image *image = try_open(request, start + path);
        if (image)
            return image;
    }
    return NULL;
}

// musl's loader, ld-musl-ARCH.so.1, is its C library too, and has its folders in a text file.
static struct image *search_musl(const struct library_request *request, const char *loader)
{
    if (strncmp(request->name, "libc.", strlen("libc.")) == 0)
        return try_open(request, loader);
    const char *stem = basename(loader);
    scoped_free char *path = xformat("/etc/%.*s.path", (int)strcspn(stem, "."), stem);
    scoped_strbuf folders = {0};
    if (!read_configuration(request, path, &folders))
        return NULL;
    return search_folders(request, strbuf_text(&folders), NULL);
}

static struct image *search_system(const struct library_request *request)
{
    const char *loader = request->program ? request->program->facts.interpreter : NULL;
    struct image *image = loader && strstr(loader, "ld-musl-") ? search_musl(request, loader)
                                                               : search_glibc_cache(request);
    return image ? image
                 : search_folders(request, "/lib64:/usr/lib64:/lib:/usr/local/lib:/usr/lib", NULL);
}

static struct image *search(const struct library_request *request)
{
    const char *name = request->name;
    if (strchr(name, '/')) {
        scoped_free char *path = expand_origin(name, request->requester);
        return try_open(request, path);
    }
    struct image *image = NULL;
    if (!dynamic_text(request->requester, DT_RUNPATH)) {
        image = search_tag(request, request->requester, DT_RPATH);
        image = image ? image : search_tag(request, request->program, DT_RPATH);
    }
    image = image ? image : search_folders(request, getenv("LD_LIBRARY_PATH"), request->program);
    image = image ? image : search_tag(request, request->requester, DT_RUNPATH);
    return image ? image : search_system(request);
}

struct image *libraries_find(const char *name, const struct image *requester)
{
    return search(&(struct library_request){name, requester, requester});
}

static bool is_open(const struct libraries *libraries, const char *name)
{
    vec_each (image, libraries)
        if (strcmp((*image)->facts.name, name) == 0 || strcmp((*image)->facts.path, name) == 0)
            return true;
    return false;
}

static void add_library(struct libraries *libraries, const struct library_request *request)
{
    if (is_open(libraries, request->name))
        return;
    scoped(image) image = libraries->count < MAX_LIBRARIES ? search(request) : NULL;
    if (!image)
        libraries->is_incomplete = true;
    else if (!is_open(libraries, image->facts.name))
        vec_push(libraries, take(image));
}

static void add_needed(struct libraries *libraries, const struct image *requester,
                       const struct image *program)
{
    vec_each (entry, &requester->dynamic) {
        const char *name =
            entry->d_tag == DT_NEEDED ? image_dynamic_text(requester, entry->d_un.d_val) : NULL;
        if (name)
            add_library(libraries, &(struct library_request){name, requester, program});
    }
}

void libraries_open_needed(const struct image *program, struct libraries *libraries)
{
    const char *interpreter = program->facts.interpreter;
    const char *preload = interpreter ? getenv("LD_PRELOAD") : NULL;
    scoped_free char *names = xstrdup(preload ? preload : "");
    char *rest = NULL;
    for (char *name = strtok_r(names, ": ", &rest); name; name = strtok_r(NULL, ": ", &rest))
        add_library(libraries, &(struct library_request){name, program, program});

    add_needed(libraries, program, program);
    for (size_t i = 0; i < libraries->count; i++)
        add_needed(libraries, libraries->items[i], program);
    if (interpreter)
        add_library(libraries, &(struct library_request){interpreter, program, program});
}

void libraries_fini(struct libraries *libraries)
{
    vec_each (image, libraries)
        image_free(*image);
    vec_fini(libraries);
}

struct image *libraries_find_loosely(const char *name)
{
    enum { MAX_VERSION = 20 };
    struct image *image = libraries_find(name, NULL);
    scoped_free char *stem = xformat("%s%s%s", strncmp(name, "lib", strlen("lib")) ? "lib" : "",
                                     name, strstr(name, ".so") ? "" : ".so");
    if (!image)
        image = libraries_find(stem, NULL);
    for (int version = MAX_VERSION; !image && version >= 0; version--) {
        scoped_free char *soname = xformat("%s.%d", stem, version);
        image = libraries_find(soname, NULL);
    }
    return image;
}
