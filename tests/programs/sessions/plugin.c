int plugged(int n)
{
    return n * 7 + 1000;
}
