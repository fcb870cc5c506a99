// Calls the C library with values that the test knows. Built with -fno-builtin.
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

static char text[400];
static volatile long sink;

static void use_files(void)
{
    struct stat status;
    sink = open("/nonexistent", O_RDONLY | O_CLOEXEC);
    int fd = open("made", O_RDWR | O_CREAT | O_TRUNC, 0640);
    dup2(fd, 20);
    sink = write(20, "one\ntwo\nnot this", 8);
    sink = pread(20, text, 100, 4);
    sink = read(-1, text, 100);
    sink = writev(20, (struct iovec[]){{"ab-", 2}, {"c", 1}}, 2);
    stat("made", &status);
    stat("/nonexistent", &status);
    fcntl(20, F_SETFL, O_APPEND | O_NONBLOCK);
    FILE *stream = fopen("made", "r");
    sink = (long)fgets(text, 100, stream);
    sink = (long)fread(text, 1, 3, stream);
    fseek(stream, 0, SEEK_END);
    errno = EPERM; // stale: the end of a file is no failure
    sink = (long)fgets(text, 100, stream);
    fclose(stream);
    sink = (long)opendir("made");
}

static void use_sockets(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends);
    struct sockaddr_un name = {AF_UNIX, "named"};
    unlink(name.sun_path);
    sink = bind(ends[0], (struct sockaddr *)&name, sizeof name);
    send(ends[0], "datagram", 8, MSG_NOSIGNAL);
    poll(&(struct pollfd){ends[1], POLLIN, 0}, 1, -1);
    socklen_t size = sizeof name;
    recvfrom(ends[1], text, 4, MSG_TRUNC, (struct sockaddr *)&name, &size);
    struct sockaddr_in loopback = {AF_INET, htons(6379), {htonl(INADDR_LOOPBACK)}, {0}};
    sink = connect(-1, (struct sockaddr *)&loopback, sizeof loopback);
}

static void format_list(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
}

static void use_formats(void)
{
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + 4096, 4096);
    memset(page, 'z', 4096);
    printf("%s: %d %%\n", "total", 42);
    printf("%hhd %lu %#x %c %.*s %g %Lg %p %lld\n", 255, -1UL, 255, 'q', 3, page + 4093, 0.5, 2.5L,
           (void *)16, -7LL);
    printf("%2$s %1$d\n", 1, "second");
    format_list("%d %d %d %d %d %d %s %f", 1, 2, 3, 4, 5, 6, "seven", 8.0);
}

static void use_processes(char *self)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    sink = pthread_mutex_trylock(&mutex);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    char *words[102] = {self};
    for (int i = 1; i <= 100; i++)
        words[i] = strdup(i < 100 ? "word" : "last");
    execve("/nonexistent", words, NULL);
    execl("/nonexistent", "a", "b", "c", NULL);
    int status;
    if (!fork())
        _exit(3);
    waitpid(-1, &status, 0);
}

int main(int argc, char **argv)
{
    umask(022);
    use_files();
    use_sockets();
    use_formats();
    use_processes(argv[0]);
    sink = (long)wcslen(L"caf\u00e9");
    sink = (long)pow(argc + 1, 0.5);
    sink = (long)malloc((size_t)-argc);
    return 0;
}
