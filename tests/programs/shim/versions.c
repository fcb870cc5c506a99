// With LIBRARY, two versions of one function; else a program that calls both.
#ifdef LIBRARY
__asm__(".symver scale_old, scale@V1\n.symver scale_new, scale@@V2");

int scale_old(int x)
{
    return x * 2;
}

int scale_new(int x)
{
    return x * 3;
}
#else
__asm__(".symver old_scale, scale@V1");

int old_scale(int x);
int scale(int x);

int main(void)
{
    return !(old_scale(1) == 2 && scale(10) == 30);
}
#endif
