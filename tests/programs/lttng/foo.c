int bar(int value);

__attribute__((noipa)) int bar(int value)
{
    return value * 2;
}
