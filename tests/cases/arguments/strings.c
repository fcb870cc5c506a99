// C strings: empty, escaped, UTF-8, long, null, wild, and next to an unreadable page.
// build: {cc} {opt} -g {src} -o {out}
// trace: show capitalize
// call: show {"s": "", "n": 0} -> ""
// call: show {"s": "tab\t line\n quote\" slash\\ esc\u001b bell\u0007", "n": 3}
// call: show {"s": "żółw 日本語 🙂", "n": 7} -> "żółw 日本語 🙂"
// call: show {"s": "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789", "n": 100}
// call: show {"s": null, "n": 0} -> null
// call: show {"s": "<unreadable>", "n": 0} -> "<unreadable>"
// call: show {"s": "<unreadable>", "n": 0} -> "<unreadable>"
// call: show {"s": "end", "n": 3} -> "end"
// call: show {"s": "edge", "n": 4} -> "edge"
// call: capitalize {"s": "word"} -> "Word"
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

enum { PAGE = 4096 };

// Reads only the first n bytes, so any pointer is fine when n is 0.
KEEP const char *show(const char *s, int n)
{
    printf("%d [%.*s]\n", n, n, n ? s : "");
    return s;
}
KEEP char *capitalize(char *s)
{
    puts(s);
    s[0] += 'A' - 'a';
    return s;
}

int main(void)
{
    char *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return 1;
    char digits[101] = {0}, word[] = "word";
    for (int i = 0; i < 100; i++)
        digits[i] = '0' + i % 10;

    show("", 0);
    show("tab\t line\n quote\" slash\\ esc\033 bell\a", 3);
    show("żółw 日本語 🙂", 7);
    show(digits, 100);
    show(NULL, 0);
    show((const char *)0xdeadbeefdeadbeef, 0); // not a canonical address
    munmap(page + PAGE, PAGE);
    show(page + PAGE, 0);
    show(memcpy(page + PAGE - 4, "end", 4), 3);  // the terminator is the last readable byte
    show(memcpy(page + PAGE - 4, "edge", 4), 4); // no terminator
    puts(capitalize(word));
    return 0;
}
