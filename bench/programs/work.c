// The function of loop.c as a library, for a shim to stand in for.
long library_work(long a, long b)
{
    return a * 1000 + b;
}
