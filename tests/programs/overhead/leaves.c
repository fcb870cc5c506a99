// A library of two tiny functions, of which one takes a string.
__attribute__((noipa)) long add(long a, long b)
{
    return a + b;
}

__attribute__((noipa)) long first_of(const char *text)
{
    return text[0];
}
