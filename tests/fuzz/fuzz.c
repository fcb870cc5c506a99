#include "fuzz.h"

#include "base/file.h"
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_require(struct error *error)
{
    if (!error)
        return;
    command_say_error(error);
    abort();
}

struct image *fuzz_sample(void)
{
    static struct image *image;
    if (!image)
        fuzz_require(image_open("sample", &image));
    return image;
}

struct image *fuzz_open_image(const void *head, size_t head_size, const void *rest,
                              size_t rest_size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    fuzz_require(file_write_fd(fd, "program", head, head_size));
    fuzz_require(file_write_fd(fd, "program", rest, rest_size));
    struct image *image = NULL;
    fuzz_require(image_open_fd(fd, "program", NULL, &image));
    return image;
}

static struct error *try_plan(const struct request *request)
{
    scoped(plan) plan = NULL;
    TRY(plan_new(request, &plan));
    const struct object_plan *result;
    TRY(plan_object(plan, fuzz_sample(), true, &result));
    scoped_vec struct strings sentences = {0};
    plan_list_unmatched(plan, &sentences);
    return plan_check(plan);
}

void fuzz_plan(struct request *request)
{
    error_free(try_plan(request));
    request_fini(request);
}

void fuzz_write_file(const char *path, const void *bytes, size_t size)
{
    // A new file, since ext4 writes a truncated one to the disk when it is closed.
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    fuzz_require(fd < 0 ? error_os(errno, "cannot create %s", path)
                        : file_write_fd(fd, path, bytes, size));
    close(fd);
}
