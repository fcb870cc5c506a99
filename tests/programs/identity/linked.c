// Functions for the linker to fold, and true aliases. With LIBRARY it has only the functions, and
// with CALLER only their calls. An argument makes it wait for a line first.
#include <stdio.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct user {
    int uid, group;
};

struct file {
    int fd;
    float ratio;
};

int user_id(const struct user *user);
int file_fd(const struct file *file);
int width(int left, int right);
int height(int top, int bottom);
int sole(int number);
int strong(int number);
int feeble(int number);

#ifndef CALLER
APART int user_id(const struct user *user)
{
    return user->uid * 1001;
}

APART int file_fd(const struct file *file)
{
    return file->fd * 1001;
}

APART int width(int left, int right)
{
    return (right - left) * 1003;
}

APART int height(int top, int bottom)
{
    return (bottom - top) * 1003;
}

APART int sole(int number)
{
    return number * 1005;
}

int strong(int number) __attribute__((alias("sole")));
int feeble(int number) __attribute__((weak, alias("sole")));
#endif

#ifndef LIBRARY
// These two are folded as well, so their one call instruction stands for two.
APART int ask_user(const struct user *user)
{
    return user_id(user) + 1;
}

APART int ask_file(const struct file *file)
{
    return file_fd(file) + 1;
}

int main(int count, char **words)
{
    if (count > 1) {
        puts(words[1]);
        fflush(stdout);
        getchar();
    }
    struct user user = {count + 6, 8};
    struct file file = {count + 2, 0.5F};
    int (*volatile by_pointer)(const struct file *) = file_fd;
    int (*volatile measure)(int, int) = height;
    int sum = user_id(&user);
    sum += file_fd(&file);
    file.fd++;
    sum += file_fd(&file);
    file.fd++;
    sum += by_pointer(&file);
    sum += width(count, count + 4);
    sum += measure(count, count + 9);
    sum += sole(count) + strong(count + 1) + feeble(count + 2);
#ifdef NESTED
    sum += ask_user(&user) + ask_file(&file);
#endif
    printf("%d\n", sum);
    return 0;
}
#endif
