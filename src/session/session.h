// One run of the tracer: it enters processes, follows what they load and execute, drains their
// events into a sink, and leaves them as it found them.
//
// A session runs on the thread that made it, which must be graft's only one until then. It takes
// over SIGCHLD and the signals that end it.
#pragma once

#include "consumer/kernel_events.h"
#include "inject/guardian.h"
#include "inject/injector.h"
#include "inject/rewrites.h"
#include "inject/untraced.h"
#include "plan/request.h"
#include "process/launch.h"
#include "process/proc.h"

// Which threads record. With neither list, all do.
struct thread_choice {
    struct pids tids;
    struct strings names; // globs
};

struct session_options {
    const struct request *request;
    struct kernel_request kernel;
    struct sink *sink;
    void (*say)(const char *sentence); // tells the user

    const char *const *command; // and a NULL; or NULL
    const char *user;
    struct pids pids;
    struct thread_choice threads;
    bool follows_children;
    bool feeds_lttng;     // the events go to LTTng-UST, and the sink learns only of losses
    bool is_steerable;    // the choice of threads may change while it runs
    bool is_open_ended;   // it goes on with no process, as more may be added
    uint64_t duration_ns; // or 0

    struct pool_geometry geometry; // `buffer_count` is worked out
    uint64_t flush_interval_ns;
};

// More work for the session's loop, such as a socket.
struct service {
    int fd;               // it runs when this is readable; or -1
    uint64_t interval_ns; // and this often; or 0
    uint64_t due_ns;
    void (*run)(struct service *service);
};

// Decides for each process and thread what the options decide for all: see session/apply.h.
struct pilot {
    // Enters the processes that it wants from the start.
    struct error *(*start)(struct pilot *pilot);
    // Makes the process's plan the object cache's. Even after an error there is one to go on with.
    struct error *(*choose_plan)(struct pilot *pilot, pid_t pid);
    bool (*admits)(struct pilot *pilot, struct thread_ids thread, bool is_chosen);
};

struct session {
    struct session_options options; // the lists are borrowed
    struct consumer consumer;
    struct injector injector;
    struct guardian guardian;
    struct kernel_events *kernel_events; // or NULL
    vec(struct service *) services;
    struct pilot *pilot;       // or NULL
    struct strbuf *transcript; // if set, gets what the session says, each sentence with its NUL
    struct inheritance inheritance;
    int signal_fd;
    uint64_t started_ns, names_reviewed_ns;
    struct map known_pids; // a process of another namespace -> its pid
    struct map new_names;  // a tid -> its state under a name that it is about to get

    pid_t command_pid;
    int command_status; // as from wait(), once `has_command_ended`
    bool has_command_ended;
    int ending_signal;

    bool is_live; // the first process's probes are installed
    bool is_over, has_met_thread_name;
    struct error *failure; // ends the session
    struct error *damage;  // is reported at its end
    struct untraced_list untraced;
    struct rewrites rewrites;
    struct map said; // the notes so far
    size_t function_count, site_count, process_count;
};

MUST_USE struct error *session_new(const struct session_options *options, struct session **session);
void session_free(struct session *session);
DEFINE_SCOPED(session)

// Starts the command, or attaches to the pids. After an error nothing is left traced. If the
// command could not be executed, `has_command_ended` is set and `os_code` says why.
MUST_USE struct error *session_start(struct session *session);

// Serves the processes until all have ended, the time is up or a signal comes; then leaves those
// that remain and finishes the sink.
MUST_USE struct error *session_run(struct session *session);

// For a service: leaves every process now, and has session_run() return.
void session_end(struct session *session);

// Waits for a command that has outlived the tracing, unless a signal asks graft to go.
void session_await_command(struct session *session);

PRINTF_LIKE(2) void session_say(struct session *session, const char *format, ...);
// The message and its hint, for the caller to free.
NEVER_NULL char *session_word_error(const struct error *error);
// Says what it could not do, and frees `error`, which may be NULL.
void session_warn(struct session *session, struct error *error);
// The same, unless it has been said.
void session_warn_once(struct session *session, struct error *error);
// Says the object cache's new notes.
void session_say_notes(struct session *session);

// The agent's settings, as far as the session decides them.
struct agent_settings session_agent_settings(const struct session *session);
void session_add_pool(struct session *session, struct pool_reader *pool);
// Checks the plan against the objects met so far, and announces that the probes are live. Once
// only.
MUST_USE struct error *session_go_live(struct session *session);
