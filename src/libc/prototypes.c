#include "libc/prototypes.h"

#include "base/file.h"
#include "types/debug_info.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

extern const unsigned char libc_types[];
extern const unsigned long libc_types_size;

void libc_prototypes_fini(struct libc_prototypes *prototypes)
{
    if (prototypes->info)
        debug_info_free(prototypes->info);
    image_free(prototypes->image);
    arena_fini(&prototypes->arena);
}

static struct error *load(struct libc_prototypes *prototypes)
{
    static const char name[] = "graft-prototypes";
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot make %s", name);
    scoped(error) error = file_write_fd(fd, name, libc_types, libc_types_size);
    TRY(image_open_fd(fd, name, NULL, &prototypes->image));
    TRY(take(error));
    snapshot_load(image_snapshot(prototypes->image), 0, UINT64_MAX); // no path leads back to it
    prototypes->info = debug_info_new(prototypes->image);
    return NULL;
}

bool libc_is_opaque(const struct type *type)
{
    static const char *const names[] = {"_IO_FILE",
                                        "__dirstream",
                                        "__locale_struct",
                                        "__jmp_buf_tag",
                                        "__va_list_tag",
                                        "sem_t",
                                        "mtx_t",
                                        "cnd_t",
                                        "re_pattern_buffer",
                                        "obstack",
                                        "__mbstate_t",
                                        "ucontext_t",
                                        "FTS",
                                        "FTS64",
                                        "posix_spawnattr_t",
                                        "posix_spawn_file_actions_t",
                                        "pthread_attr_t",
                                        "pthread_mutex_t",
                                        "pthread_mutexattr_t",
                                        "pthread_cond_t",
                                        "pthread_condattr_t",
                                        "pthread_rwlock_t",
                                        "pthread_rwlockattr_t",
                                        "pthread_barrier_t",
                                        "pthread_barrierattr_t"};
    for (; type_is_record(type); type = type->target) {
        for (size_t i = 0; type->name && i < COUNT_OF(names); i++)
            if (type->name[0] == names[i][0] && strcmp(type->name, names[i]) == 0)
                return true;
        if (type == type_strip(type))
            break;
    }
    return false;
}

// What is inside such an object differs between C libraries.
static const struct type *adapt(struct arena *arena, const struct type *type, bool is_glibc)
{
    return !is_glibc && type_is_pointer(type) && libc_is_opaque(type_strip(type)->target)
               ? type_pointer_to(arena, type_builtin("void"))
               : type;
}

const struct signature *libc_prototypes_find(struct libc_prototypes *prototypes,
                                             struct libc_identity identity)
{
    if (!prototypes->has_tried)
        error_discard(load(prototypes));
    prototypes->has_tried = true;
    scoped_free char *name = xformat("graft_%s", libc_text_at(identity.function->name));
    const struct type *type =
        prototypes->info ? debug_info_find_type(prototypes->info, 0, name) : NULL;
    if (!type)
        return NULL;
    struct arena *arena = &prototypes->arena;
    const struct type_body *body = type_body(type);
    struct parameter *parameters = arena_alloc(arena, body->member_count + 1, sizeof *parameters);
    for (size_t i = 0; i < body->member_count; i++)
        parameters[i] =
            (struct parameter){libc_parameter_name(identity.function, i),
                               .type = adapt(arena, body->members[i].type, identity.is_glibc)};
    struct signature signature = {
        .source = SOURCE_BUILT_IN,
        .result = adapt(arena, type_strip(type)->target, identity.is_glibc),
        .parameters = parameters,
        .parameter_count = body->member_count,
        .is_variadic = body->is_variadic,
    };
    return arena_copy(arena, &signature, 1, sizeof signature);
}
