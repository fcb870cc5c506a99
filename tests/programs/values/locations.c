// Variables that gcc -O2 describes by views, entry values, implicit pointers and branches.
#define KEEP __attribute__((noinline, noclone))

struct box {
    int low, high;
};

static volatile int sink, one = 1;

static void nothing(void)
{
}

static void (*volatile elsewhere)(void) = nothing;

static int clamp(int value, int limit)
{
    return value > limit ? limit : value; // views
}

KEEP void forget(int code, double ratio)
{
    sink = code + (int)ratio;
    elsewhere();
    sink = 0; // callers
}

static int width(const struct box *box)
{
    sink = box->low;
    return box->high - box->low; // implicit pointer
}

KEEP void choose(int first, int second)
{
    sink = first;
    int least = first < second ? first : second;
    (void)least;
    sink = second; // branch
}

KEEP int advance(int count)
{
    count += 3;
    return count * 2; // changed at the entry
}

KEEP void shadow(int level)
{
    {
        sink = level; // before
        int level = one, later = one;
        sink = level + later;
    }
}

KEEP int lowest(const struct box *box)
{
    return box->low * 7; // never read
}

KEEP void lend(int high)
{
    struct box box = {one, high};
    sink = lowest(&box);
    elsewhere(); // never stored
    sink = 0;
}

KEEP void pass_by(int code)
{
    if (code & 1) {
        sink = code;
        int unused = code + 1; // end of a branch
        (void)unused;
    }
    sink = 0;
}

int main(void)
{
    for (int i = 0; i < 2 + one; i++)
        sink = clamp(sink + 30, 50);
    int kept = 22 * one;
    forget(11, 0.5);
    forget(kept, 1.5);
    forget(one, one);
    sink = kept;
    struct box box = {one, 9};
    sink = width(&box);
    choose(one, 5);
    choose(8 * one, 5);
    sink = advance(one);
    shadow(7 * one);
    lend(41 * one);
    pass_by(one);
    pass_by(2 * one);
}
