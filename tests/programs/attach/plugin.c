long hammered_loaded(long x);

long hammered_loaded(long x)
{
    return x * 7;
}
