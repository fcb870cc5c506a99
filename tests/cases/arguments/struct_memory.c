// Big structs by value and through the hidden return pointer, empty structs, and struct pointers.
// build: {cc} {opt} -g {src} -o {out}
// trace: total make_big shifted skip_empty deposit peek
// call: total {"before": 1, "b": {"id": 10, "weight": 0.5, "v": [1, 2, 3, 4]}, "after": 2} -> 17
// call: make_big {"id": 42, "weight": 1.5} -> {"id": 42, "weight": 1.5, "v": [42, 43, 44, 45]}
// call: shifted {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6} -> {"id": 1, "weight": 2.0, "v": [3, 4, 5, 6]}
// call: skip_empty {"a": 1, "nothing": {}, "b": 2} -> 3
// call: deposit {"acct": {"owner": "ada", "balance": 100}, "amount": 25} -> {"owner": "ada", "balance": 125}
// call: peek {"acct": null, "valid": 0} -> -1
// call: peek {"acct": "<unreadable>", "valid": 0} -> -1
#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

struct big {
    long id;
    double weight;
    int v[4];
};
struct empty {
};
struct account {
    const char *owner;
    long balance;
};

KEEP long total(int before, struct big b, int after)
{
    printf("%d %ld %g %d %d\n", before, b.id, b.weight, b.v[3], after);
    return before + b.id + b.v[3] + after;
}
KEEP struct big make_big(int id, double weight)
{
    printf("%d %g\n", id, weight);
    return (struct big){id, weight, {id, id + 1, id + 2, id + 3}};
}
// The hidden pointer takes a register, which pushes f onto the stack.
KEEP struct big shifted(int a, int b, int c, int d, int e, int f)
{
    printf("%d %d %d %d %d %d\n", a, b, c, d, e, f);
    return (struct big){a, b, {c, d, e, f}};
}
KEEP int skip_empty(int a, struct empty nothing, int b)
{
    (void)nothing;
    printf("%d %d\n", a, b);
    return a + b;
}
// The argument shows the balance on entry, the result the balance on exit.
KEEP struct account *deposit(struct account *acct, long amount)
{
    printf("%s %ld %ld\n", acct->owner, acct->balance, amount);
    acct->balance += amount;
    return acct;
}
KEEP long peek(const struct account *acct, int valid)
{
    printf("%p %d\n", (const void *)acct, valid);
    return valid ? acct->balance : -1;
}

int main(void)
{
    struct account acct = {"ada", 100};
    printf("= %ld\n", total(1, (struct big){10, 0.5, {1, 2, 3, 4}}, 2));
    printf("= %ld\n", make_big(42, 1.5).id);
    printf("= %ld\n", shifted(1, 2, 3, 4, 5, 6).id);
    printf("= %d\n", skip_empty(1, (struct empty){}, 2));
    printf("= %ld\n", deposit(&acct, 25)->balance);
    printf("= %ld\n", peek(NULL, 0));
    printf("= %ld\n", peek((struct account *)0x10, 0));
    return 0;
}
