// An empty function is the last of its section, and only direct calls lead to it.
// build: cc -O2 -g {src} -o {out}
// trace: marker
// expect: marker calls=2 returns=2
__attribute__((noipa)) void marker(int phase)
{
}

int main(void)
{
    marker(1);
    marker(2);
}
