// How a session and its command have ended.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct session_outcome {
    pid_t command_pid;
    int command_status;     // as from wait(), once `has_command_ended`
    bool has_command_ended; // also if it could not be executed, which session_start() then reports
    int ending_signal;
    // The consumer is still inside the sink, so neither can be freed: graft can only exit.
    bool has_given_up_output;
};
