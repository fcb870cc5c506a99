// Loads functions.S as a library. For each letter of its input it moves that code to anonymous
// memory, calls it, pokes it or unloads it.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    int (*patched)(int) = dlsym(library, "patched");
    puts("loaded");
    for (int letter; (letter = getchar()) != EOF; printf("%c\n", letter)) {
        if (letter == 'm') {
            Dl_info info;
            dladdr(patched, &info);
            // From the page after the headers to the one with _fini.
            char *start = (char *)info.dli_fbase + 4096;
            size_t size = (size_t)((char *)dlsym(library, "intruder") + 2 * 4096 - start);
            char *copy = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC);
            if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
                return 1;
        }
        if ((letter == 'c' && patched(1) != 2) || (letter == 'u' && dlclose(library)) ||
            (letter == 'p' &&
             pwrite(open("/proc/self/mem", O_RDWR), "\xc3", 1, (off_t)patched) < 0))
            return 1;
    }
}
