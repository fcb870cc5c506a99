// What heap_copy.S knows of abi/heap.h and abi/agent.h. agent/heap.c checks it.
#pragma once

#define HEAP_COPY_SIGNATURE 0x53053053
#define HEAP_COPY_PAGE_BITS 12
#define HEAP_COPY_TAG_BITS 15
#define HEAP_COPY_MARK_BITS 19
#define HEAP_COPY_SECTION_AT 32
#define HEAP_COPY_TAGS 64
#define HEAP_COPY_TAINTED (HEAP_COPY_TAGS + (8 << HEAP_COPY_TAG_BITS))
