// Has functions of its own with the C library's names, and functions that fill what they are given.
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

struct point {
    int x, y;
};

KEPT double mkfifo(double ratio)
{
    return ratio * 2;
}

KEPT void move(struct point *point, const struct point *by, char *name)
{
    point->x += by->x;
    name[0] = 'N';
}

KEPT void fill(int *a, int *b, int *c, int *d)
{
    *a = *b = *c = *d = 1;
}

int main(void)
{
    struct point point = {1, 2};
    char name[] = "name";
    int n[4] = {0};
    move(&point, &(struct point){10, 0}, name);
    fill(n, n + 1, n + 2, n + 3);
    return mkfifo(1.5) != 3 || access("/nonexistent", R_OK) != -1;
}
