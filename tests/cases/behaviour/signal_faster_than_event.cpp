// A timer's handler makes traced calls more often than the event of a large container can be made.
// build: g++ -O2 -g {src} -o {out}
// trace: take tick
// expect: take calls=10 returns=10
#include <csignal>
#include <map>
#include <sys/time.h>

using Table = std::map<int, std::map<char, char>>;

extern "C" __attribute__((noipa)) void tick(int)
{
}
extern "C" __attribute__((noipa)) size_t take(const Table &table)
{
    return table.size() + (size_t)table.begin()->first;
}

int main()
{
    Table table;
    for (char inner = 0; inner < 20; inner++)
        for (int outer = 0; outer < 200; outer++)
            table[outer][inner] = inner;
    signal(SIGALRM, tick);
    itimerval often = {{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &often, nullptr);
    for (int i = 0; i < 10; i++)
        if (take(table) != table.size())
            return 1;
    sigset_t blocked;
    return sigprocmask(SIG_BLOCK, nullptr, &blocked) || sigismember(&blocked, SIGALRM);
}
