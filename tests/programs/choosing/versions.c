// A library with two versions of convert(), and with -DUSER a program that calls both.
#ifdef USER
long old_convert(long n), convert(long n);
__asm__(".symver old_convert, convert@V1");

int main(void)
{
    return old_convert(1) + convert(2) + convert(3) != 33;
}
#else
__asm__(".symver convert_1, convert@V1; .symver convert_2, convert@@V2");

long convert_1(long n)
{
    return n * 3 + 1;
}

long convert_2(long n)
{
    return n * 5 + 2;
}
#endif
