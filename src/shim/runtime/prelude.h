// Comes first in each file of a shim but the user's formatters.
#pragma once

#pragma GCC visibility push(hidden)

// A compiler may call these anywhere. The C library's would change vector registers, and may be
// among the functions that the shim stands in for.
#ifndef __ASSEMBLER__
__asm__(".set memcpy, graft_shim_memcpy\n"
        ".set memset, graft_shim_memset");
#endif
