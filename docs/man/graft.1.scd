graft(1)

# NAME

graft - trace the calls of an unmodified program, with their arguments

# SYNOPSIS

*graft* _COMMAND_ [_OPTION_...]

*graft* [_COMMAND_] *--help*

*graft --version*

# DESCRIPTION

graft plants jumps in the functions that you choose, in a program that it starts or in one that is
running. The program then records its own calls into shared memory, with no trap and no system
call. Arguments and results get their types from debug information, from a header or from mangled
names. Traces are CTF, which *babeltrace2*(1) reads too.

The program behaves as it does untraced, even if graft is killed. A function that cannot be traced
safely is skipped, and named with the reason. Every lost event is counted.

# COMMANDS

@COMMANDS@

# CHOOSING FUNCTIONS

*-f* [_OBJECT_:]_PATTERN_ traces entry and return. A _PATTERN_ is one of:

- a symbol, mangled or as the source spells it, with a parameter list to pick one overload
- a glob; an exact name, such as operator\*, wins over it
- an address in the file, or _SYMBOL+OFFSET_, at which a function starts

_OBJECT_ is a path, a file name or a soname. Without it the pattern covers the executable and each
library, including those that load later. With no probe option at all, graft traces every function
of the executable, without arguments.

*--libcalls* traces each call that the executable makes into a library. *--called-from* _OBJECT_
keeps only the calls that this executable or library makes.

Options such as *--args*, *--field*, *--context* and *--filter* belong to the probe option before
them. Given ahead of all probe options, they belong to all.

# CHOOSING PROCESSES

A command after *--* is traced from before its first constructor, and so are its children. *-p*,
*--processname* and *--path* take running processes, which are left as they were found. A pid is
always a process and a tid a thread, numbered as the caller sees them.

The line "graft: tracing ..." appears on standard error once the probes are live. A script can wait
for it.

# SIGNALS

Ctrl-C ends the tracing of running processes. With a command, the terminal's keys are the command's
to act on. *SIGINT*, *SIGTERM*, *SIGQUIT* or *SIGHUP* sent to graft alone ends the tracing, and the
command runs on untraced.

# EXIT STATUS

With a command to run, graft exits with the command's status, or:

*128+N*
	Signal N ended the command, or ended graft first.

*125*
	graft itself failed, or the host kept it from tracing; *graft doctor* says how to mend that.

*126*
	The command cannot be run.

*127*
	The command was not found.

Otherwise it exits with 0, with 1 after a failure, or with 2 after a usage error.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers to ask for debug information that is not on this machine.

*DEBUGINFOD_TIMEOUT*
	Seconds of silence after which graft stops asking them (30).

*GRAFT_DEBUG_PATH*
	Folders, separated by colons, to search for debug files before _/usr/lib/debug_.

*GRAFT_CLOCK*
	If it is *monotonic*, probes call *clock_gettime*(2) and do not read the TSC.

*GRAFT_SHADOW_STACKS*
	If it is *off*, graft moves calls even on a host with shadow stacks, which kills a program that
	uses one. If it is *on*, it moves none on any host.

*GRAFT_SESSION_DIR*
	Replaces _/tmp_ as the place of the sessions' control sockets.

*GRAFT_PAGER*, *PAGER*
	The pager for output to a terminal.

*CC*, *CXX*
	The compilers that read headers and prototypes, and build shims.

*LTTNG_HOME*
	Where the user's LTTng session daemon is found, as for *lttng*(1).

*NO_COLOR*
	Turns colour off.

*GRAFT_OUTPUT*
	Where a shim writes its trace.

# FILES

_graft-PROGRAM-DATE-TIME/_
	A trace that was recorded without *-o*. Commands that read a trace take the newest in the
	current directory, unless they are given one.

_/tmp/graft-UID/_
	The control sockets of a user's live sessions.

# EXAMPLES

```
graft trace --libcalls -- cat /nonexistent
graft trace -f 'sqlite3_prepare*' --header sqlite3.h -- sqlite3 :memory: 'select 1'
graft record -f 'libc.so.6:*' -- ls
graft report
```

# SEE ALSO

*babeltrace2*(1), *ltrace*(1), *lttng*(1), *strace*(1)
