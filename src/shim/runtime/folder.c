#include "shim/runtime/folder.h"

#include "abi/trace.h"
#include "shim/runtime/clock.h"
#include "shim/runtime/cost.h"

#include <asm/statfs.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mman.h>

#define LOSSES_FILE TRACE_STREAM_PREFIX "lost"

enum { NAME_BYTES = 96, SPARE_BYTES = 64, DIGITS = 16, TIMEOUT_MS = 2000 };
enum { OCCUPIED = -EEXIST };

// What a process shares with all that it forks.
struct family {
    uint32_t choice; // of a folder: one of these, or NAMED plus the number that it has added
    bool has_complained;
};
enum { UNCHOSEN, AS_GIVEN, NAMED };

static char base[FOLDER_PATH_BYTES - NAME_BYTES - SPARE_BYTES];
static char default_name[NAME_BYTES];
static bool is_given;
static long start_failure;
static struct family lone_family, *family = &lone_family;

static struct trace_packet_header *losses;
static uint64_t early_losses;

static char *put_date(char *at, uint64_t days)
{
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    uint64_t year = 1970, month = 0;
    for (;;) {
        bool is_leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
        uint64_t length = lengths[month] + (uint64_t)(month == 1 && is_leap);
        if (days < length)
            return text_put_number(at, (year * 100 + month + 1) * 100 + days + 1, 10, 8);
        days -= length;
        month = (month + 1) % 12;
        year += !month;
    }
}

// As ctf_default_folder() has it, but in UTC: the time zone is the C library's business.
static void name_after(const char *program)
{
    enum { LONGEST = 64, DAY_S = 86400 };
    char *at = text_put(default_name, "graft-");
    program = text_basename(program);
    for (int i = 0; program[i] && i < LONGEST; i++)
        *at++ = (char)((uint8_t)program[i] <= ' ' || program[i] == 0x7f ? '_' : program[i]);
    uint64_t now_s = clock_real_ns() / 1000000000, second = now_s % DAY_S;
    at = text_put(put_date(text_put(at, "-"), now_s / DAY_S), "-");
    text_put_number(at, (second / 3600 * 100 + second / 60 % 60) * 100 + second % 60, 10, 6);
}

void folder_start(const struct program_start *start)
{
    const char *given = NULL;
    for (char **entry = start->environment; entry && *entry && !given; entry++)
        given = text_after(*entry, "GRAFT_OUTPUT=");
    given = given ? given : "";
    is_given = *given;
    if (*given != '/')
        start_failure = system_call(getcwd, base, sizeof base);
    char *end = base + text_length(base);
    if ((size_t)(end - base) + text_length(given) + 2 > sizeof base)
        start_failure = -ENAMETOOLONG;
    else if (is_given)
        text_put(text_put(end, *given == '/' ? "" : "/"), given);
    name_after(start->program);
    long shared = system_call(mmap, 0, CPU_PAGE_BYTES, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1);
    if (!runtime_failed(shared))
        family = (struct family *)shared;
}

static long open_in(long folder, const char *name, int flags)
{
    return system_call(openat, folder, name, flags | O_CLOEXEC | O_NOFOLLOW, 0666);
}

void folder_avoid_copy_on_write(long fd)
{
    struct statfs disk = {0};
    int flags = FS_NOCOW_FL;
    system_call(fstatfs, fd, &disk);
    if (disk.f_type == BTRFS_SUPER_MAGIC && process_may(CALL_TUNE_FILES))
        system_call(ioctl, fd, FS_IOC_SETFLAGS, &flags);
}

static long write_new(long folder, const char *name, struct iovec *parts, int count)
{
    scoped_file fd = open_in(folder, name, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    folder_avoid_copy_on_write(fd);
    return system_write(fd, 0, parts, count);
}

static long write_description(long folder, const char *name, const struct shim_file *file,
                              uint64_t offset_ns)
{
    char digits[DIGITS + 1], *text = (char *)file->text;
    text_put_number(digits, offset_ns, 16, DIGITS);
    size_t rest_at = file->digits_at + DIGITS;
    struct iovec parts[] = {
        {text, file->digits_at}, {digits, DIGITS}, {text + rest_at, file->size - rest_at}};
    return write_new(folder, name, parts, 3);
}

static long create(long folder, uint64_t offset_ns)
{
    static const char *const names[] = {LOSSES_FILE, TRACE_METADATA_FILE, TRACE_CATALOG_FILE};
    struct trace_packet_header empty = {.magic = TRACE_MAGIC};
    empty.begin_ns = empty.end_ns = clock_monotonic_ns();
    empty.content_bits = empty.packet_bits = sizeof empty * 8;
    long result = write_new(folder, names[0],
                            (struct iovec[]){{&empty, sizeof empty}, {&empty, sizeof empty}}, 2);
    if (!result)
        result = write_description(folder, names[1], &graft_shim_plan.metadata, offset_ns);
    if (!result)
        result = write_description(folder, names[2], &graft_shim_plan.catalog, offset_ns);
    for (size_t i = 0; result && i < sizeof names / sizeof *names; i++)
        system_call(unlinkat, folder, names[i]);
    return result;
}

static bool is_empty(long folder)
{
    enum { LENGTH_AT = 16, NAME_AT = 19 }; // of a struct linux_dirent64
    _Alignas(uint64_t) char entries[320];
    FILLED_BY_KERNEL(entries);
    for (long size; (size = system_call(getdents64, folder, entries, sizeof entries));) {
        if (size < 0)
            return false;
        for (char *entry = entries; entry < entries + size;
             entry += *(uint16_t *)(entry + LENGTH_AT))
            if (!text_equals(entry + NAME_AT, ".") && !text_equals(entry + NAME_AT, ".."))
                return false;
    }
    return true;
}

// Whether the catalog is this shim's, and its times are of this boot.
static bool is_ours(long folder, uint64_t offset_ns)
{
    const struct shim_file *own = &graft_shim_plan.catalog;
    const uint64_t same_clock_ns = 1000000000;
    scoped_file fd = open_in(folder, TRACE_CATALOG_FILE, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || system_file_facts(fd).size != own->size)
        return false;
    long text =
        system_call(mmap, 0, own->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (runtime_failed(text))
        return false;
    bool is_same = system_call(read, fd, text, own->size) == (long)own->size;
    uint64_t its_offset_ns = 0;
    for (size_t i = 0; is_same && i < graft_shim_plan.costs_at; i++) {
        char found = ((const char *)text)[i];
        if (i - own->digits_at < DIGITS)
            its_offset_ns =
                its_offset_ns * 16 + (uint64_t)(found > '9' ? found - 'a' + 10 : found - '0');
        else
            is_same = found == own->text[i];
    }
    system_call(munmap, text, own->size);
    return is_same && its_offset_ns - offset_ns + same_clock_ns < 2 * same_clock_ns;
}

static long map_losses(long folder)
{
    scoped_file fd = open_in(folder, LOSSES_FILE, O_RDWR);
    if (fd < 0 || system_file_facts(fd).size != 2 * sizeof *losses)
        return fd < 0 && fd != -ENOENT ? fd : OCCUPIED;
    long mapped = system_call(mmap, 0, CPU_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (runtime_failed(mapped))
        return mapped;
    cost_map_catalog(folder);
    store_release(&losses, (struct trace_packet_header *)mapped + 1);
    folder_count_loss(__atomic_exchange_n(&early_losses, 0, __ATOMIC_SEQ_CST));
    return 0;
}

// A lock that lasts is that of a `graft record`.
static long join(const char *path)
{
    scoped_file folder = system_open(path, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return folder;
    for (int waited_ms = 0; system_call(flock, folder, LOCK_EX | LOCK_NB) == -EAGAIN; waited_ms++) {
        if (waited_ms == TIMEOUT_MS)
            return OCCUPIED;
        system_sleep();
    }
    uint64_t since_boot_ns = clock_monotonic_ns(), real_ns = clock_real_ns();
    uint64_t offset_ns = real_ns > since_boot_ns ? real_ns - since_boot_ns : 0;
    long result = is_empty(folder)             ? create(folder, offset_ns)
                  : is_ours(folder, offset_ns) ? 0
                                               : OCCUPIED;
    if (!result && !load_acquire(&losses))
        result = map_losses(folder);
    system_call(flock, folder, LOCK_UN); // a child that was forked meanwhile shares the lock
    return result;
}

static long make_with_parents(char *path)
{
    for (char *at = path + 1; *at; at++) {
        if (*at == '/') {
            *at = '\0';
            system_call(mkdirat, AT_FDCWD, path, 0777);
            *at = '/';
        }
    }
    long result = system_call(mkdirat, AT_FDCWD, path, 0777);
    return result == -EEXIST ? 0 : result;
}

static void spell(char *path, uint32_t choice)
{
    char *at = text_put(path, base);
    if (choice >= NAMED)
        at = text_put(text_put(at, "/"), default_name);
    if (choice > NAMED)
        text_put_number(text_put(at, "-"), choice - NAMED + 1, 10, 1);
}

static long choose(char *path)
{
    spell(path, AS_GIVEN);
    long result = is_given ? make_with_parents(path) : OCCUPIED;
    if (!result)
        result = join(path);
    if (!result)
        swap_atomic(&family->choice, UNCHOSEN, AS_GIVEN);
    uint32_t choice = AS_GIVEN;
    while (result == OCCUPIED) {
        spell(path, ++choice);
        result = system_call(mkdirat, AT_FDCWD, path, 0777);
    }
    if (result || choice == AS_GIVEN)
        return result;
    if (!swap_atomic(&family->choice, UNCHOSEN, choice))
        system_call(unlinkat, AT_FDCWD, path, AT_REMOVEDIR);
    else if (is_given)
        process_say(
            (const char *[]){base, " holds something else, so the trace goes to ", path, NULL}, 0);
    return 0;
}

long folder_open(char path[FOLDER_PATH_BYTES])
{
    spell(path, AS_GIVEN);
    if (start_failure < 0)
        return start_failure;
    long result = load_acquire(&family->choice) ? 0 : choose(path);
    if (result)
        return result;
    spell(path, load_acquire(&family->choice));
    return load_acquire(&losses) ? 0 : join(path);
}

void folder_count_loss(uint64_t count)
{
    struct trace_packet_header *packet = load_acquire(&losses);
    add_atomic(packet ? &packet->discarded : &early_losses, count);
}

void folder_complain(const char *path, long cause)
{
    if (swap_atomic(&family->has_complained, false, true))
        process_say((const char *[]){"events are being lost: cannot write ", path, NULL}, cause);
}
