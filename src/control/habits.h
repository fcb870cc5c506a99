// The commands and options that people bring along from uftrace, ltrace, strace, bpftrace, perf and
// lttng, each with what graft has in its place.
#pragma once

// For a word that graft does not know: advice, or NULL. An option comes with its dashes.
const char *habits_advise_on_command(const char *word);
const char *habits_advise_on_option(const char *word);
