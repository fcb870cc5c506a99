#include "process/scan.h"

#include "base/clock.h"
#include "base/file.h"

#include <string.h>

enum {
    TICK_NS = 2 * NS_PER_MS,
    ROUND_NS = 50 * NS_PER_MS,
    YOUTH_NS = 400 * NS_PER_MS,
    MOST_YOUNG = 1024,
    REST_PER_WORK = 25, // so ticks and rounds each take 4% of a processor at most
};

void lookout_fini(struct lookout *lookout)
{
    vec_fini(&lookout->young);
}

static pid_t read_last_pid(void)
{
    scoped_strbuf text = {0};
    error_free(file_read("/proc/loadavg", 256, &text));
    const char *last = strrchr(strbuf_text(&text), ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static void add_youngster(struct lookout *lookout, pid_t pid)
{
    if (lookout->young.count < MOST_YOUNG)
        vec_push(&lookout->young, (struct youngster){pid, clock_now_ns(), 0});
}

void lookout_keep_eye_on(struct lookout *lookout, pid_t pid)
{
    vec_each (youngster, &lookout->young)
        if (youngster->pid == pid)
            return;
    add_youngster(lookout, pid);
}

bool lookout_list(struct lookout *lookout, struct pids *pids)
{
    pid_t last_pid = read_last_pid();
    for (pid_t pid = last_pid; lookout->last_pid && pid > lookout->last_pid; pid--)
        add_youngster(lookout, pid);
    lookout->last_pid = last_pid;

    uint64_t now_ns = clock_now_ns();
    pids->count = 0;
    for (size_t i = lookout->young.count; i--;) {
        struct youngster *youngster = &lookout->young.items[i];
        if (youngster->due_ns > now_ns)
            continue;
        uint64_t age_ns = now_ns - youngster->found_ns;
        youngster->due_ns = now_ns + age_ns / 4;
        // A pid is given out an instant before its process can be seen.
        bool is_there = proc_thread_exists(youngster->pid, youngster->pid);
        if (is_there)
            vec_push(pids, youngster->pid);
        if (age_ns > (is_there ? YOUTH_NS : TICK_NS))
            vec_swap_remove(&lookout->young, i);
    }
    if (now_ns < lookout->round_due_ns)
        return false;
    proc_list_processes(pids);
    return true;
}

uint64_t lookout_rest(struct lookout *lookout, bool was_round, uint64_t cost_ns)
{
    uint64_t rest_ns = cost_ns * REST_PER_WORK;
    if (was_round)
        lookout->round_due_ns = clock_now_ns() + (rest_ns > ROUND_NS ? rest_ns : ROUND_NS);
    return was_round || rest_ns < TICK_NS ? TICK_NS : rest_ns;
}
