// The system calls that graft makes inside a traced process, and whether a seccomp filter lets
// them pass. A call that a filter is not known to allow is never made, as it might kill.
#pragma once

#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum agent_call {
    CALL_GET_IDS = 1 << 0,
    CALL_SLEEP = 1 << 1,
    CALL_READ_MEMORY = 1 << 2,
    CALL_GET_NAME = 1 << 3,
    CALL_MAP_DATA = 1 << 4,
    CALL_MAP_CODE = 1 << 5,
    CALL_STAT = 1 << 6,
    CALL_SET_UP = 1 << 7, // the rest of what entering a process takes
    CALLS_ALL = (1 << 8) - 1,
    CALLS_FILTER_SEEN = 1 << 8,   // no call: the other bits come from reading a filter
    CALL_SURVEY_THREADS = 1 << 9, // only makes feeding LTTng quicker
    CALL_RESTART = 1 << 10,       // for restartable sequences, which only make probes quicker
    CALL_WATCH_HEAP = 1 << 11,    // for reading the heap without the kernel
    CALLS_OPTIONAL = CALL_SURVEY_THREADS | CALL_RESTART | CALL_WATCH_HEAP,
    CALLS_TO_ENTER = CALL_MAP_DATA | CALL_MAP_CODE | CALL_SET_UP,
};

// A register that system calls ignore holds this during graft's own, so that they are never taken
// for the program's.
#define CALLS_OWN_MARK 0x6b72616d74666172

struct call_row {
    uint16_t call, number;
    int8_t known_argument; // the index of one whose value is certain, or -1
    uint32_t value;
};

// Returns false if the value depends on something that is not known.
static inline bool calls_load(const struct call_row *row, uint32_t audit_arch, uint32_t offset,
                              uint32_t *value)
{
    uint32_t argument = (uint32_t)(offsetof(struct seccomp_data, args) +
                                   sizeof(uint64_t) * (size_t)row->known_argument);
    if (offset == offsetof(struct seccomp_data, nr))
        *value = row->number;
    else if (offset == offsetof(struct seccomp_data, arch))
        *value = audit_arch;
    else if (row->known_argument >= 0 && offset - argument < sizeof(uint64_t))
        *value = offset == argument ? row->value : 0;
    else
        return false;
    return true;
}

static inline bool calls_filter_allows(const struct sock_filter *filter, size_t length,
                                       const struct call_row *row, uint32_t audit_arch)
{
    uint32_t value = 0;
    for (size_t at = 0; at < length; at++) {
        struct sock_filter rule = filter[at];
        switch (rule.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (!calls_load(row, audit_arch, rule.k, &value))
                return false;
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= rule.k;
            break;
        case BPF_JMP | BPF_JA:
            at += rule.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == rule.k ? rule.jt : rule.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > rule.k ? rule.jt : rule.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= rule.k ? rule.jt : rule.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & rule.k ? rule.jt : rule.jf;
            break;
        case BPF_RET | BPF_K:
            rule.k &= SECCOMP_RET_ACTION_FULL;
            return rule.k == SECCOMP_RET_ALLOW || rule.k == SECCOMP_RET_LOG;
        default:
            return false;
        }
    }
    return false;
}

// The enum agent_call bits that `filter` may not allow.
static inline uint32_t calls_denied_by(const struct sock_filter *filter, size_t length,
                                       uint32_t audit_arch)
{
    enum { GET_NAME = 16, READ_WRITE = 3, READ_EXECUTE = 5 };
    static const struct call_row rows[] = {
        {CALL_GET_IDS, SYS_gettid, -1, 0},
        {CALL_GET_IDS, SYS_getpid, -1, 0},
        {CALL_SLEEP, SYS_futex, 1, FUTEX_WAIT},
        {CALL_SLEEP, SYS_restart_syscall, -1, 0}, // after the process was stopped
        {CALL_READ_MEMORY, SYS_process_vm_readv, -1, 0},
        {CALL_GET_NAME, SYS_prctl, 0, GET_NAME},
        {CALL_MAP_DATA, SYS_mmap, 2, READ_WRITE},
        {CALL_MAP_CODE, SYS_mmap, 2, READ_EXECUTE},
        {CALL_STAT, SYS_statx, -1, 0},
        {CALL_SET_UP, SYS_rt_sigprocmask, -1, 0},
        {CALL_SET_UP, SYS_memfd_create, -1, 0},
        {CALL_SET_UP, SYS_madvise, -1, 0},
        {CALL_SET_UP, SYS_munmap, -1, 0},
        {CALL_SET_UP, SYS_flock, -1, 0},
        {CALL_SET_UP, SYS_close, -1, 0},
        {CALL_SURVEY_THREADS, SYS_sigaltstack, -1, 0},
        {CALL_SURVEY_THREADS, SYS_tgkill, -1, 0},
        {CALL_RESTART, SYS_rseq, -1, 0},
        {CALL_WATCH_HEAP, SYS_membarrier, -1, 0},
        {CALL_WATCH_HEAP, SYS_brk, -1, 0},
    };
    uint32_t denied = CALLS_FILTER_SEEN;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (!calls_filter_allows(filter, length, &rows[i], audit_arch))
            denied |= rows[i].call;
    return denied;
}
