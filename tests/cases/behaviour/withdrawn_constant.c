// A pointer leads to a constant whose page the program has taken away.
// build: cc -O2 -g {src} -o {out}
// run: {out} {variant}
// variant: munmap munmap
// variant: syscall syscall
// variant: mmap mmap
// variant: empty_file empty_file
// variant: mremap_from mremap_from
// variant: mremap_onto mremap_onto
// variant: shmat shmat
// variant: pkey_mprotect pkey_mprotect
// variant: execute_only execute_only
// variant: guard guard
// variant: process_madvise process_madvise
// variant: dontfork dontfork
// trace: note
// call: note {"text": "taken"}
// call: note {"text": "<unreadable>"}
// call: note {"text": "below"}
// call: note {"text": "above"}
#include "../withdraw.h"

__attribute__((aligned(PAGE))) static const char pages[4][PAGE] = {"below", "", "taken", "above"};

int main(int count, char **words)
{
    CHECK(count == 2);
    note(pages[2]);
    withdraw(words[1], (char *)pages[2]);
    note(pages[2]);
    note(pages[0]);
    note(pages[3]);
}
