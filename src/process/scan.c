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

void process_scan_fini(struct process_scan *scan)
{
    vec_fini(&scan->young);
}

static pid_t read_last_pid(void)
{
    scoped_strbuf text = {0};
    error_free(file_read("/proc/loadavg", 256, &text));
    const char *last = strrchr(strbuf_text(&text), ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static void add_youngster(struct process_scan *scan, pid_t pid)
{
    if (scan->young.count < MOST_YOUNG)
        vec_push(&scan->young, (struct young_process){pid, clock_now_ns(), 0});
}

void process_scan_watch(struct process_scan *scan, pid_t pid)
{
    vec_each (young_process, &scan->young)
        if (young_process->pid == pid)
            return;
    add_youngster(scan, pid);
}

bool process_scan_list(struct process_scan *scan, struct pids *pids)
{
    pid_t last_pid = read_last_pid();
    for (pid_t pid = last_pid; scan->last_pid && pid > scan->last_pid; pid--)
        add_youngster(scan, pid);
    scan->last_pid = last_pid;

    uint64_t now_ns = clock_now_ns();
    pids->count = 0;
    for (size_t i = scan->young.count; i--;) {
        struct young_process *young_process = &scan->young.items[i];
        if (young_process->due_ns > now_ns)
            continue;
        uint64_t age_ns = now_ns - young_process->found_ns;
        young_process->due_ns = now_ns + age_ns / 4;
        // A pid is given out an instant before its process can be seen.
        bool is_there = proc_thread_exists(young_process->pid, young_process->pid);
        if (is_there)
            vec_push(pids, young_process->pid);
        if (age_ns > (is_there ? YOUTH_NS : TICK_NS))
            vec_swap_remove(&scan->young, i);
    }
    if (now_ns < scan->round_due_ns)
        return false;
    proc_list_processes(pids);
    return true;
}

uint64_t process_scan_interval(struct process_scan *scan, bool was_round, uint64_t cost_ns)
{
    uint64_t rest_ns = cost_ns * REST_PER_WORK;
    if (was_round)
        scan->round_due_ns = clock_now_ns() + (rest_ns > ROUND_NS ? rest_ns : ROUND_NS);
    return was_round || rest_ns < TICK_NS ? TICK_NS : rest_ns;
}
