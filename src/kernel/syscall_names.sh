#!/bin/sh
# usage: syscall_names.sh COMPILER...
# Prints a table row for each system call that the kernel's headers know.
set -eu
echo '#include <asm/unistd.h>' | "$@" -dM -E - |
    sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/{"\1", __NR_\1},/p' | sort
