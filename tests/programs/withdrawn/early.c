// Takes away a constant and a page of its stack, and then passes pointers to both.
#include "../../cases/withdraw.h"

__attribute__((aligned(PAGE))) static const char pages[3][PAGE] = {"kept", "", "taken"};

int main(int count, char **words)
{
    char room[4 * PAGE], *page = page_within(room + PAGE);
    CHECK(count == 2);
    withdraw(words[1], (char *)pages[2]);
    withdraw(words[1], page);
    puts("ready");
    fflush(stdout);
    getchar();
    note(pages[0]);
    note(pages[2]);
    note(page);
    give_back(page);
}
