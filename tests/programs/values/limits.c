// Values that are too big for an event, and pointers that are not followed.
#include <stdint.h>
#include <string.h>

#define KEEP __attribute__((noipa))
#define BODY calls++

volatile int calls;

struct hidden;
struct node {
    const char *name;
    struct node *next;
};
struct table {
    int cells[5000];
    int after;
};
struct packet {
    int length;
    char data[];
};
struct label {
    char text[1000];
};

KEEP void say(const char *text)
{
    BODY;
}
KEEP void walk(struct node *node, int *count, char **words)
{
    BODY;
}
KEEP void opaque(void *any, struct hidden *handle, void (*callback)(const char *),
                 const uint8_t *bytes, const unsigned char *text)
{
    BODY;
}
KEEP void big(struct table *table, struct packet *packet)
{
    BODY;
}
KEEP void stick(struct label *label)
{
    BODY;
}

int main(void)
{
    static char text[1000];
    static struct table table = {{1, 2, 3}, 4};
    static struct label label = {"short"};
    struct node last = {"last", NULL}, first = {"first", &last};
    say(memset(text, 'x', sizeof text - 1));
    walk(&first, &(int){7}, (char *[]){"word", NULL});
    opaque(text, (struct hidden *)text, say, (uint8_t *)text, (const unsigned char *)"letters");
    big(&table, &(struct packet){0});
    stick(&label);
    memset(label.text, 'y', sizeof label.text);
    stick(&label);
}
