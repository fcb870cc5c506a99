// Hides the side effects of loading LTTng-UST into a program that did not link it. Its threads do
// not keep the program from ending, and a debugger can still attach.
#include "ust_provider/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static unsigned *thread_count; // glibc's

static bool holds(const struct dl_phdr_info *object, const ElfW(Phdr) * segment, uintptr_t address)
{
    return address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

static int find_ust_code(struct dl_phdr_info *object, size_t size, void *function)
{
    (void)size;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && holds(object, segment, (uintptr_t)function)) {
            graft_provider.ust_code = object->dlpi_addr + segment->p_vaddr;
            graft_provider.ust_code_bytes = segment->p_memsz;
        }
    }
    return 0;
}

// Their work is lost with the process anyway. They would stop the recording before the program's
// last calls, wait for threads that the program has abandoned, and make system calls that it may
// have forbidden.
static void drop_destructors(const struct link_map *object)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    for (ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        void *page = (void *)((uintptr_t)&entry->d_un & -page_bytes);
        // The page may hold data too, so it stays writable.
        if (entry->d_tag == DT_FINI_ARRAYSZ &&
            mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0)
            entry->d_un.d_val = 0;
    }
}

void host_compat_init(void)
{
    // What glibc tells debuggers of a field: its bits, its count and its offset.
    const uint32_t *start_routine = dlsym(RTLD_DEFAULT, "_thread_db_pthread_start_routine");
    graft_provider.start_routine_offset = start_routine ? start_routine[2] : 0;
    thread_count = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
    dl_iterate_phdr(find_ust_code, dlsym(RTLD_NEXT, "lttng_ust_probe_register"));

    Dl_info info;
    struct link_map *self;
    if (!dladdr1(&graft_provider, &info, (void **)&self, RTLD_DL_LINKMAP))
        return;
    // A debugger would open the descriptor in the name, which is something else by then.
    if (strlen(self->l_name) >= strlen(PROVIDER_SONAME))
        memcpy(self->l_name, PROVIDER_SONAME, sizeof PROVIDER_SONAME);
    // Those that follow were loaded for this library alone.
    for (const struct link_map *object = self->l_next; object; object = object->l_next)
        drop_destructors(object);
}

// glibc ends the process with its last thread, and LTTng-UST's never end.
void host_compat_note_thread(void)
{
    static __thread __attribute__((tls_model("initial-exec"))) bool is_noted;
    uintptr_t start;
    memcpy(&start, (char *)__builtin_thread_pointer() + graft_provider.start_routine_offset,
           sizeof start);
    if (!is_noted && thread_count &&
        start - graft_provider.ust_code < graft_provider.ust_code_bytes)
        __atomic_fetch_sub(thread_count, 1, __ATOMIC_SEQ_CST);
    is_noted = true;
}
