// <sys/mman.h>, with what older headers lack.
#pragma once

#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

#ifndef MADV_POPULATE_WRITE // Linux 5.14
#define MADV_POPULATE_WRITE 23
#endif
