#include "control/habits.h"

#include "base/memory.h"

#include <string.h>

struct habit {
    const char *words; // with a space after each
    const char *advice;
};

static const struct habit commands[] = {
    {"replay script view print ",
     "'graft show' prints a trace, and 'graft show --json' feeds a script"},
    {"live ltrace ",
     "'graft trace -- COMMAND' prints calls as they happen; --libcalls takes those into libraries"},
    {"strace ", "'graft trace --syscall all -- COMMAND' prints system calls"},
    {"attach ", "'graft trace -p PID' and 'graft record -p PID' attach to a running process"},
    {"graph tree tui ", "'graft report --tree' shows the call tree"},
    {"dump convert timechart data ",
     "'graft export' converts a trace, and 'graft show --json' prints each event"},
    {"flame flamegraph ", "'graft export -o flames.svg' draws a flame graph"},
    {"info summary ", "'graft report' sums a trace up"},
    {"count funccount funclatency hist profile ",
     "'graft stat' counts and times calls; --histogram shows their spread"},
    {"probe uprobe ",
     "a probe needs no defining: 'graft trace -f FUNCTION' or '--probe FILE:LINE'"},
    {"symbols tplist ", "'graft list FILE' shows what can be traced"},
    {"create start ",
     "'graft record --session NAME' starts a session; an LTTng session is 'lttng create'"},
    {"stop destroy ",
     "Ctrl-C ends a 'graft record --session'; an LTTng session is lttng's to stop"},
    {"check ", "'graft doctor' says what this host allows"},
    {"version -V -v ", "'graft --version' prints the version"},
};

// A letter may mean one thing to one tracer and another to the next.
static const struct habit options[] = {
    {"-e --event ", "functions are chosen with -f PATTERN, system calls with --syscall NAME, and "
                    "USDT probes with --sdt"},
    {"--trace -S ", "--syscall NAME,... or --syscall all records system calls"},
    {"-c -C --summary --summary-only ",
     "'graft stat' counts and times calls; a command to run goes after --"},
    {"-P --patch ", "-f PATTERN chooses functions, and none chooses all of the executable"},
    {"-F ", "--under PATTERN keeps a function and all that it calls; graft sees every call, and "
            "does not sample"},
    {"-N --notrace ", "--prune PATTERN leaves out a function and all that it calls"},
    {"-H --hide -U --unpatch ", "-x PATTERN leaves a function out"},
    {"-t --time-filter ", "--slower-than TIME keeps slow calls; 'graft trace --time' prints times"},
    {"-T -r --syscall-times --relative-timestamps ",
     "durations are always shown, and --time adds when each call began"},
    {"-a -A -R --auto-args --argument --retval ",
     "-f records arguments and results; --prototype gives their types, and --field adds values"},
    {"-s --string-limit ",
     "--max-string N sets where strings are cut, and 'graft report --sort' orders rows"},
    {"-l --library ",
     "-f 'LIBRARY:*' traces a library's functions, and 'graft list FILE' lists them"},
    {"-L --no-libcall ", "library calls are traced only with --libcalls or -f"},
    {"--nest-libcall ", "-f 'LIBRARY:*' also sees the calls that libraries make"},
    {"--follow-forks ", "children are followed unless --no-follow is given"},
    {"-g -k -w --call-graph --stack-trace --stack-traces --where ",
     "--context backtrace records the stack; for the kernel's side, give --syscall or --sched"},
    {"-d -i --data --input ",
     "'graft record -o DIR' names a trace, and the readers take DIR as an operand"},
    {"-D ", "--depth N keeps the outer N levels"},
    {"-Z --failed-only --status ", "--failed keeps the calls that failed"},
    {"-u ", "--user NAME runs the command as that account"},
    {"-E ", "set the variable for graft itself, which passes its environment on"},
    {"--demangle ", "names are always demangled"},
    {"--kernel ", "--syscall and --sched record the kernel's side"},
    {"--chrome ", "'graft export --format chrome' writes that"},
    {"--flame-graph ",
     "'graft export --format flamegraph' draws one, and '--format folded' gives its stacks"},
    {"--stdio ", "--no-pager writes straight to the terminal"},
    {"--usdt ", "--sdt PROVIDER:NAME traces those"},
    {"--comm --name ", "--processname NAME chooses processes by name"},
};

static const char *find(const struct habit *habits, size_t count, const char *word)
{
    size_t length = strlen(word);
    for (size_t i = 0; i < count; i++)
        for (const char *at = habits[i].words; *at; at = strchr(at, ' ') + 1)
            if (strcspn(at, " ") == length && strncmp(at, word, length) == 0)
                return habits[i].advice;
    return NULL;
}

const char *habits_advise_on_command(const char *word)
{
    return find(commands, COUNT_OF(commands), word);
}

const char *habits_advise_on_option(const char *word)
{
    return find(options, COUNT_OF(options), word);
}
