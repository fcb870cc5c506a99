#include "process/identity.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/proc.h"

#include <sys/stat.h>
#include <unistd.h>

struct identity identity_of_process(pid_t pid)
{
    return (struct identity){pid, proc_start_time(pid), 0};
}

static uint64_t find_program(pid_t tid)
{
    scoped_free char *path = xformat("/proc/%d/exe", tid);
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    uint64_t file[] = {status.st_dev, status.st_ino};
    return map_hash(file, sizeof file) | 1;
}

struct identity identity_of_program(pid_t pid)
{
    struct identity identity = {pid, proc_start_time(pid), find_program(pid)};
    if (!identity.program && identity.start_time)
        identity.program = find_program(proc_live_thread(pid));
    return identity;
}

bool identity_covers(struct identity earlier, struct identity now)
{
    return earlier.pid == now.pid && earlier.start_time == now.start_time &&
           (!earlier.program || earlier.program == now.program);
}

bool identity_holds(struct identity identity)
{
    return identity.start_time &&
           identity_covers(identity, identity.program ? identity_of_program(identity.pid)
                                                      : identity_of_process(identity.pid));
}

bool identity_is_graft(struct identity identity)
{
    return identity.program && identity.program == find_program(getpid());
}

static uint64_t ns_since_boot(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t ns_per_tick(void)
{
    return (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
}

uint64_t identity_age_ns(struct identity identity)
{
    uint64_t now_ns = ns_since_boot(), start_ns = identity.start_time * ns_per_tick();
    return now_ns > start_ns ? now_ns - start_ns : 0;
}

uint64_t identity_start_time_now(void)
{
    return ns_since_boot() / ns_per_tick();
}

void identities_put(struct map *identities, struct identity identity)
{
    struct identity *stored =
        xrealloc(map_get(identities, (uint64_t)identity.pid), 1, sizeof identity);
    *stored = identity;
    map_put(identities, (uint64_t)identity.pid, stored);
}

bool identities_cover(const struct map *identities, struct identity identity)
{
    const struct identity *stored = map_get(identities, (uint64_t)identity.pid);
    return stored && identity_covers(*stored, identity);
}

void identities_forget_dead(struct map *identities)
{
    scoped_vec struct pids dead = {0};
    map_each (entry, identities)
        if (!proc_thread_exists((pid_t)entry->number, (pid_t)entry->number))
            vec_push(&dead, (pid_t)entry->number);
    vec_each (pid, &dead)
        free(map_remove(identities, (uint64_t)*pid));
}

void identities_fini(struct map *identities)
{
    map_each (entry, identities)
        free(entry->value);
    map_fini(identities);
}
