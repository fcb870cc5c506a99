// Many processes pass the same pointers, inside spans. One pointer is passed only first and last.
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

int table_lock, rare_lock;
static volatile int counter;

TRACED void on_done(void)
{
    counter += 1;
}

TRACED void begin(void)
{
    counter += 2;
}

TRACED void finish(void)
{
    counter += 3;
}

TRACED void use(int *lock, void (*done)(void))
{
    counter += *lock;
    done();
    counter++;
}

TRACED void one_round(void)
{
    begin();
    use(&table_lock, on_done);
    finish();
    counter++;
}

int main(void)
{
    use(&rare_lock, on_done);
    begin();
    for (int children = 0; children < 600; children++) {
        if (!fork()) {
            one_round();
            _exit(0);
        }
        wait(NULL);
        for (int i = 0; i < 60; i++)
            one_round();
    }
    use(&rare_lock, on_done);
    finish();
    return 0;
}
