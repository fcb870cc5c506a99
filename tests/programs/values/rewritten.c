// Functions whose parameters an optimiser moves, drops or changes before their first instruction.
#define NOINLINE __attribute__((noinline))

volatile long sink;
volatile double real_sink;
volatile int one = 1;

struct reading {
    double level;
    unsigned char channel;
};

struct pair {
    long first, second;
};

static void look_at(const void *object)
{
    sink = *(const long *)object;
}

void (*volatile look)(const void *) = look_at;

NOINLINE void ignores_double(int id, double factor)
{
    real_sink = id;
}

NOINLINE void ignores_half(struct reading reading)
{
    real_sink = reading.channel;
}

static NOINLINE void loses_differing(int lost, int kept)
{
    sink = kept;
}

static NOINLINE void counts_down(int lost, long count)
{
    count--;
    if (one)
        sink = count;
}

static NOINLINE void spills(int lost, struct pair pair, long number)
{
    look(&pair);
    look(&number);
}

static NOINLINE double is_forwarded(int lost, double value)
{
    sink = 1;
    return value * 2;
}

NOINLINE double forwards(double value)
{
    return is_forwarded(one, value);
}

static NOINLINE int is_called_back(int ignored, int value)
{
    return value + 1;
}

int (*volatile callback)(int, int) = is_called_back;

int main(void)
{
    ignores_double(one, one + 1.5);
    ignores_half((struct reading){one + 7.5, 3});
    loses_differing(11, one);
    loses_differing(12, one + 1);
    counts_down(one, one + 4);
    spills(one, (struct pair){one + 1, one + 2}, one + 3);
    real_sink = forwards(one + 0.25);
    callback(21, 22);
}
