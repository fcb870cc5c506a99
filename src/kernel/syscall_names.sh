#!/bin/sh
# usage: syscall_names.sh COMPILER...
# Prints a table row for each system call that the kernel's headers know, and for later ones.
set -eu

# From Linux 5.15 on, by number. Every architecture gives them the same.
first_later=448
later='process_mrelease futex_waitv set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack
    futex_wake futex_wait futex_requeue statmount listmount lsm_get_self_attr lsm_set_self_attr
    lsm_list_modules mseal setxattrat getxattrat listxattrat removexattrat open_tree_attr
    file_getattr file_setattr listns rseq_slice_yield'

known=$(echo '#include <asm/unistd.h>' | "$@" -dM -E - |
    sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/{"\1", __NR_\1},/p' | sort)
echo "$known"
number=$first_later
for name in $later; do
    case $known in
    *\""$name"\"*) ;;
    *) echo "{\"$name\", $number}," ;;
    esac
    number=$((number + 1))
done
