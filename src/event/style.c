// The styles, and the system's names for its constants. Where two have one value, or one flag has
// the bits of another, the earlier is shown. Traces have the names of styles, so those stay.
#include "event/style.h"

#include "base/memory.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <locale.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

// clang-format off
#define N(name) {#name, name, 0}
#define CHOICE(name, mask) {#name, name, mask}
#define IS(name, value) {#name, value, 0}
#define NAMES(...) (const struct style_name[]){__VA_ARGS__}, \
                   COUNT_OF(((const struct style_name[]){__VA_ARGS__}))

static const struct style styles[] = {
    {"errno", STYLE_NAMES, NAMES(N(EPERM), N(ENOENT), N(ESRCH), N(EINTR), N(EIO), N(ENXIO),
        N(E2BIG), N(ENOEXEC), N(EBADF), N(ECHILD), N(EAGAIN), N(ENOMEM), N(EACCES), N(EFAULT),
        N(ENOTBLK), N(EBUSY), N(EEXIST), N(EXDEV), N(ENODEV), N(ENOTDIR), N(EISDIR), N(EINVAL),
        N(ENFILE), N(EMFILE), N(ENOTTY), N(ETXTBSY), N(EFBIG), N(ENOSPC), N(ESPIPE), N(EROFS),
        N(EMLINK), N(EPIPE), N(EDOM), N(ERANGE), N(EDEADLK), N(ENAMETOOLONG), N(ENOLCK), N(ENOSYS),
        N(ENOTEMPTY), N(ELOOP), N(ENOMSG), N(EIDRM), N(ECHRNG), N(EL2NSYNC), N(EL3HLT), N(EL3RST),
        N(ELNRNG), N(EUNATCH), N(ENOCSI), N(EL2HLT), N(EBADE), N(EBADR), N(EXFULL), N(ENOANO),
        N(EBADRQC), N(EBADSLT), N(EBFONT), N(ENOSTR), N(ENODATA), N(ETIME), N(ENOSR), N(ENONET),
        N(ENOPKG), N(EREMOTE), N(ENOLINK), N(EADV), N(ESRMNT), N(ECOMM), N(EPROTO), N(EMULTIHOP),
        N(EDOTDOT), N(EBADMSG), N(EOVERFLOW), N(ENOTUNIQ), N(EBADFD), N(EREMCHG), N(ELIBACC),
        N(ELIBBAD), N(ELIBSCN), N(ELIBMAX), N(ELIBEXEC), N(EILSEQ), N(ERESTART), N(ESTRPIPE),
        N(EUSERS), N(ENOTSOCK), N(EDESTADDRREQ), N(EMSGSIZE), N(EPROTOTYPE), N(ENOPROTOOPT),
        N(EPROTONOSUPPORT), N(ESOCKTNOSUPPORT), N(EOPNOTSUPP), N(EPFNOSUPPORT), N(EAFNOSUPPORT),
        N(EADDRINUSE), N(EADDRNOTAVAIL), N(ENETDOWN), N(ENETUNREACH), N(ENETRESET), N(ECONNABORTED),
        N(ECONNRESET), N(ENOBUFS), N(EISCONN), N(ENOTCONN), N(ESHUTDOWN), N(ETOOMANYREFS),
        N(ETIMEDOUT), N(ECONNREFUSED), N(EHOSTDOWN), N(EHOSTUNREACH), N(EALREADY), N(EINPROGRESS),
        N(ESTALE), N(EUCLEAN), N(ENOTNAM), N(ENAVAIL), N(EISNAM), N(EREMOTEIO), N(EDQUOT),
        N(ENOMEDIUM), N(EMEDIUMTYPE), N(ECANCELED), N(ENOKEY), N(EKEYEXPIRED), N(EKEYREVOKED),
        N(EKEYREJECTED), N(EOWNERDEAD), N(ENOTRECOVERABLE), N(ERFKILL), N(EHWPOISON),
        N(EWOULDBLOCK), N(ENOTSUP))},
    {"error_result", STYLE_ERROR, NULL, 0},
    {"negated_error", STYLE_NEGATED_ERROR, NULL, 0},
    {"signal", STYLE_SIGNAL, NAMES(N(SIGHUP), N(SIGINT), N(SIGQUIT), N(SIGILL), N(SIGTRAP),
        N(SIGABRT), N(SIGBUS), N(SIGFPE), N(SIGKILL), N(SIGUSR1), N(SIGSEGV), N(SIGUSR2),
        N(SIGPIPE), N(SIGALRM), N(SIGTERM), N(SIGSTKFLT), N(SIGCHLD), N(SIGCONT), N(SIGSTOP),
        N(SIGTSTP), N(SIGTTIN), N(SIGTTOU), N(SIGURG), N(SIGXCPU), N(SIGXFSZ), N(SIGVTALRM),
        N(SIGPROF), N(SIGWINCH), N(SIGIO), N(SIGPWR), N(SIGSYS))},
    {"handler", STYLE_CODES, NAMES(IS(SIG_DFL, 0), IS(SIG_IGN, 1), IS(SIG_ERR, -1))},
    {"mask_change", STYLE_NAMES, NAMES(N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK))},
    {"action_flags", STYLE_FLAGS, NAMES(N(SA_NOCLDSTOP), N(SA_NOCLDWAIT), N(SA_SIGINFO),
        N(SA_ONSTACK), N(SA_RESTART), N(SA_NODEFER), N(SA_RESETHAND), IS(SA_RESTORER, 0x4000000))},
    {"open_flags", STYLE_FLAGS, NAMES(CHOICE(O_RDONLY, O_ACCMODE), CHOICE(O_WRONLY, O_ACCMODE),
        CHOICE(O_RDWR, O_ACCMODE), N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND),
        N(O_NONBLOCK), N(O_SYNC), N(O_DSYNC), N(O_ASYNC), N(O_DIRECT), N(O_TMPFILE), N(O_DIRECTORY),
        N(O_NOFOLLOW), N(O_NOATIME), N(O_CLOEXEC), N(O_PATH), IS(O_LARGEFILE, 0100000))},
    {"descriptor_flags", STYLE_FLAGS, NAMES(N(O_APPEND), N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC))},
    {"mode", STYLE_MODE, NAMES(CHOICE(S_IFREG, S_IFMT), CHOICE(S_IFDIR, S_IFMT),
        CHOICE(S_IFLNK, S_IFMT), CHOICE(S_IFCHR, S_IFMT), CHOICE(S_IFBLK, S_IFMT),
        CHOICE(S_IFIFO, S_IFMT), CHOICE(S_IFSOCK, S_IFMT))},
    {"directory", STYLE_NAMES, NAMES(N(AT_FDCWD))},
    {"at_flags", STYLE_FLAGS, NAMES(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW),
        N(AT_NO_AUTOMOUNT), N(AT_EMPTY_PATH), N(AT_STATX_FORCE_SYNC), N(AT_STATX_DONT_SYNC))},
    {"access_flags", STYLE_FLAGS, NAMES(N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH))},
    {"unlink_flags", STYLE_FLAGS, NAMES(N(AT_REMOVEDIR))},
    {"access_mode", STYLE_FLAGS, NAMES(CHOICE(F_OK, -1), N(R_OK), N(W_OK), N(X_OK))},
    {"statx_mask", STYLE_FLAGS, NAMES(N(STATX_BASIC_STATS), N(STATX_TYPE), N(STATX_MODE),
        N(STATX_NLINK), N(STATX_UID), N(STATX_GID), N(STATX_ATIME), N(STATX_MTIME), N(STATX_CTIME),
        N(STATX_INO), N(STATX_SIZE), N(STATX_BLOCKS), N(STATX_BTIME))},
    {"entry_type", STYLE_NAMES, NAMES(N(DT_UNKNOWN), N(DT_FIFO), N(DT_CHR), N(DT_DIR), N(DT_BLK),
        N(DT_REG), N(DT_LNK), N(DT_SOCK))},
    {"whence", STYLE_NAMES, NAMES(N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA),
        N(SEEK_HOLE))},
    {"buffering", STYLE_NAMES, NAMES(N(_IOFBF), N(_IOLBF), N(_IONBF))},
    {"fcntl_command", STYLE_NAMES, NAMES(N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL),
        N(F_SETFL), N(F_GETLK), N(F_SETLK), N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_SETSIG),
        N(F_GETSIG), N(F_OFD_GETLK), N(F_OFD_SETLK), N(F_OFD_SETLKW), N(F_SETLEASE), N(F_GETLEASE),
        N(F_NOTIFY), N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ), N(F_GETPIPE_SZ), N(F_ADD_SEALS),
        N(F_GET_SEALS))},
    {"fcntl_argument", STYLE_DEPENDENT, NAMES(IS(close_flags, F_SETFD), IS(open_flags, F_SETFL),
        IS(signal, F_SETSIG), IS(hex, F_GETLK), IS(hex, F_SETLK), IS(hex, F_SETLKW),
        IS(hex, F_OFD_GETLK), IS(hex, F_OFD_SETLK), IS(hex, F_OFD_SETLKW))},
    {"close_flags", STYLE_FLAGS, NAMES(N(FD_CLOEXEC))},
    {"lock_operation", STYLE_FLAGS, NAMES(N(LOCK_SH), N(LOCK_EX), N(LOCK_UN), N(LOCK_NB))},
    {"file_advice", STYLE_NAMES, NAMES(N(POSIX_FADV_NORMAL), N(POSIX_FADV_RANDOM),
        N(POSIX_FADV_SEQUENTIAL), N(POSIX_FADV_WILLNEED), N(POSIX_FADV_DONTNEED),
        N(POSIX_FADV_NOREUSE))},
    {"ioctl_request", STYLE_CODES, NAMES(N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TCFLSH),
        N(TIOCSCTTY), N(TIOCGPGRP), N(TIOCSPGRP), N(TIOCOUTQ), N(TIOCGWINSZ), N(TIOCSWINSZ),
        N(TIOCNOTTY), N(TIOCGPTN), N(TIOCSPTLCK), N(FIONREAD), N(FIONBIO), N(FIONCLEX), N(FIOCLEX),
        N(FIOASYNC), N(SIOCGIFCONF), N(SIOCGIFFLAGS), N(SIOCGIFADDR), N(SIOCGIFMTU),
        N(SIOCGIFHWADDR), N(SIOCGIFINDEX))},
    {"terminal_action", STYLE_NAMES, NAMES(N(TCSANOW), N(TCSADRAIN), N(TCSAFLUSH))},
    {"poll_events", STYLE_FLAGS, NAMES(N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP),
        N(POLLNVAL), N(POLLRDNORM), N(POLLRDBAND), N(POLLWRNORM), N(POLLWRBAND), N(POLLRDHUP))},
    {"epoll_events", STYLE_FLAGS, NAMES(N(EPOLLIN), N(EPOLLPRI), N(EPOLLOUT), N(EPOLLERR),
        N(EPOLLHUP), N(EPOLLRDHUP), N(EPOLLEXCLUSIVE), N(EPOLLWAKEUP), N(EPOLLONESHOT),
        N(EPOLLET))},
    {"epoll_operation", STYLE_NAMES, NAMES(N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD))},
    {"protection", STYLE_FLAGS, NAMES(CHOICE(PROT_NONE, -1), N(PROT_READ), N(PROT_WRITE),
        N(PROT_EXEC))},
    {"map_flags", STYLE_FLAGS, NAMES(CHOICE(MAP_SHARED, MAP_TYPE), CHOICE(MAP_PRIVATE, MAP_TYPE),
        CHOICE(MAP_SHARED_VALIDATE, MAP_TYPE), N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_GROWSDOWN),
        N(MAP_DENYWRITE), N(MAP_LOCKED), N(MAP_NORESERVE), N(MAP_POPULATE), N(MAP_NONBLOCK),
        N(MAP_STACK), N(MAP_HUGETLB), N(MAP_SYNC), N(MAP_FIXED_NOREPLACE))},
    {"remap_flags", STYLE_FLAGS, NAMES(N(MREMAP_MAYMOVE), N(MREMAP_FIXED))},
    {"memory_advice", STYLE_NAMES, NAMES(N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL),
        N(MADV_WILLNEED), N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE), N(MADV_DONTFORK),
        N(MADV_DOFORK), N(MADV_MERGEABLE), N(MADV_UNMERGEABLE), N(MADV_HUGEPAGE),
        N(MADV_NOHUGEPAGE), N(MADV_DONTDUMP), N(MADV_DODUMP), N(MADV_WIPEONFORK),
        N(MADV_KEEPONFORK))},
    {"locale_category", STYLE_NAMES, NAMES(N(LC_CTYPE), N(LC_NUMERIC), N(LC_TIME), N(LC_COLLATE),
        N(LC_MONETARY), N(LC_MESSAGES), N(LC_ALL), N(LC_PAPER), N(LC_NAME), N(LC_ADDRESS),
        N(LC_TELEPHONE), N(LC_MEASUREMENT), N(LC_IDENTIFICATION))},
    {"log_priority", STYLE_FLAGS, NAMES(CHOICE(LOG_USER, LOG_FACMASK),
        CHOICE(LOG_MAIL, LOG_FACMASK), CHOICE(LOG_DAEMON, LOG_FACMASK),
        CHOICE(LOG_AUTH, LOG_FACMASK), CHOICE(LOG_CRON, LOG_FACMASK),
        CHOICE(LOG_AUTHPRIV, LOG_FACMASK), CHOICE(LOG_LOCAL0, LOG_FACMASK),
        CHOICE(LOG_LOCAL1, LOG_FACMASK), CHOICE(LOG_LOCAL2, LOG_FACMASK),
        CHOICE(LOG_LOCAL3, LOG_FACMASK), CHOICE(LOG_LOCAL4, LOG_FACMASK),
        CHOICE(LOG_LOCAL5, LOG_FACMASK), CHOICE(LOG_LOCAL6, LOG_FACMASK),
        CHOICE(LOG_LOCAL7, LOG_FACMASK), CHOICE(LOG_EMERG, LOG_PRIMASK),
        CHOICE(LOG_ALERT, LOG_PRIMASK), CHOICE(LOG_CRIT, LOG_PRIMASK), CHOICE(LOG_ERR, LOG_PRIMASK),
        CHOICE(LOG_WARNING, LOG_PRIMASK), CHOICE(LOG_NOTICE, LOG_PRIMASK),
        CHOICE(LOG_INFO, LOG_PRIMASK), CHOICE(LOG_DEBUG, LOG_PRIMASK))},
    {"dlopen_flags", STYLE_FLAGS, NAMES(N(RTLD_LAZY), N(RTLD_NOW), N(RTLD_NOLOAD),
        N(RTLD_DEEPBIND), N(RTLD_GLOBAL), N(RTLD_NODELETE))},
    {"wait_options", STYLE_FLAGS, NAMES(N(WNOHANG), N(WUNTRACED), N(WEXITED), N(WCONTINUED),
        N(WNOWAIT), N(__WNOTHREAD), N(__WALL), N(__WCLONE))},
    {"wait_status", STYLE_WAIT_STATUS, NULL, 0},
    {"prctl_option", STYLE_NAMES, NAMES(N(PR_SET_PDEATHSIG), N(PR_GET_PDEATHSIG),
        N(PR_GET_DUMPABLE), N(PR_SET_DUMPABLE), N(PR_SET_KEEPCAPS), N(PR_SET_NAME), N(PR_GET_NAME),
        N(PR_GET_SECCOMP), N(PR_SET_SECCOMP), N(PR_CAPBSET_READ), N(PR_CAPBSET_DROP),
        N(PR_SET_TIMERSLACK), N(PR_SET_CHILD_SUBREAPER), N(PR_SET_NO_NEW_PRIVS),
        N(PR_GET_NO_NEW_PRIVS), N(PR_SET_THP_DISABLE), N(PR_CAP_AMBIENT), N(PR_SET_PTRACER))},
    {"clock", STYLE_NAMES, NAMES(N(CLOCK_REALTIME), N(CLOCK_MONOTONIC),
        N(CLOCK_PROCESS_CPUTIME_ID), N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW),
        N(CLOCK_REALTIME_COARSE), N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_TAI))},
    {"futex_operation", STYLE_FLAGS, NAMES(CHOICE(FUTEX_WAIT, 0x7f), CHOICE(FUTEX_WAKE, 0x7f),
        CHOICE(FUTEX_REQUEUE, 0x7f), CHOICE(FUTEX_CMP_REQUEUE, 0x7f), CHOICE(FUTEX_WAKE_OP, 0x7f),
        CHOICE(FUTEX_LOCK_PI, 0x7f), CHOICE(FUTEX_UNLOCK_PI, 0x7f), CHOICE(FUTEX_TRYLOCK_PI, 0x7f),
        CHOICE(FUTEX_WAIT_BITSET, 0x7f), CHOICE(FUTEX_WAKE_BITSET, 0x7f), N(FUTEX_PRIVATE_FLAG),
        N(FUTEX_CLOCK_REALTIME))},
    {"address_family", STYLE_NAMES, NAMES(N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6),
        N(AF_NETLINK), N(AF_PACKET), N(AF_CAN), N(AF_BLUETOOTH), N(AF_ALG), N(AF_VSOCK))},
    {"socket_type", STYLE_FLAGS, NAMES(CHOICE(SOCK_STREAM, 0xf), CHOICE(SOCK_DGRAM, 0xf),
        CHOICE(SOCK_RAW, 0xf), CHOICE(SOCK_SEQPACKET, 0xf), N(SOCK_NONBLOCK), N(SOCK_CLOEXEC))},
    {"socket_flags", STYLE_FLAGS, NAMES(N(SOCK_NONBLOCK), N(SOCK_CLOEXEC))},
    {"message_flags", STYLE_FLAGS, NAMES(N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_CTRUNC),
        N(MSG_TRUNC), N(MSG_DONTWAIT), N(MSG_EOR), N(MSG_WAITALL), N(MSG_CONFIRM), N(MSG_ERRQUEUE),
        N(MSG_NOSIGNAL), N(MSG_MORE), N(MSG_WAITFORONE), N(MSG_ZEROCOPY), N(MSG_FASTOPEN),
        N(MSG_CMSG_CLOEXEC))},
    {"shutdown_direction", STYLE_NAMES, NAMES(N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR))},
    {"socket_level", STYLE_NAMES, NAMES(N(SOL_SOCKET), N(IPPROTO_IP), N(IPPROTO_TCP),
        N(IPPROTO_UDP), N(IPPROTO_IPV6))},
    {"socket_option", STYLE_DEPENDENT, NAMES(IS(general_option, SOL_SOCKET),
        IS(ip_option, IPPROTO_IP), IS(tcp_option, IPPROTO_TCP), IS(ipv6_option, IPPROTO_IPV6))},
    {"general_option", STYLE_NAMES, NAMES(N(SO_DEBUG), N(SO_REUSEADDR), N(SO_TYPE), N(SO_ERROR),
        N(SO_DONTROUTE), N(SO_BROADCAST), N(SO_SNDBUF), N(SO_RCVBUF), N(SO_KEEPALIVE),
        N(SO_OOBINLINE), N(SO_PRIORITY), N(SO_LINGER), N(SO_REUSEPORT), N(SO_PASSCRED),
        N(SO_PEERCRED), N(SO_RCVLOWAT), N(SO_SNDLOWAT), N(SO_RCVTIMEO), N(SO_SNDTIMEO),
        N(SO_BINDTODEVICE), N(SO_TIMESTAMP), N(SO_ACCEPTCONN), N(SO_MARK), N(SO_PROTOCOL),
        N(SO_DOMAIN))},
    {"ip_option", STYLE_NAMES, NAMES(N(IP_TOS), N(IP_TTL), N(IP_PKTINFO), N(IP_MTU_DISCOVER),
        N(IP_RECVERR), N(IP_FREEBIND), N(IP_MULTICAST_TTL), N(IP_MULTICAST_LOOP),
        N(IP_ADD_MEMBERSHIP), N(IP_BIND_ADDRESS_NO_PORT))},
    {"tcp_option", STYLE_NAMES, NAMES(N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK), N(TCP_KEEPIDLE),
        N(TCP_KEEPINTVL), N(TCP_KEEPCNT), N(TCP_DEFER_ACCEPT), N(TCP_INFO), N(TCP_QUICKACK),
        N(TCP_CONGESTION), N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN), N(TCP_FASTOPEN_CONNECT))},
    {"ipv6_option", STYLE_NAMES, NAMES(N(IPV6_V6ONLY), N(IPV6_UNICAST_HOPS), N(IPV6_JOIN_GROUP),
        N(IPV6_RECVERR), N(IPV6_RECVPKTINFO), N(IPV6_TCLASS))},
    {"resolver_error", STYLE_NAMES, NAMES(N(EAI_BADFLAGS), N(EAI_NONAME), N(EAI_AGAIN),
        N(EAI_FAIL), N(EAI_NODATA), N(EAI_FAMILY), N(EAI_SOCKTYPE), N(EAI_SERVICE),
        N(EAI_ADDRFAMILY), N(EAI_MEMORY), N(EAI_SYSTEM), N(EAI_OVERFLOW))},
    {"ssl_error", STYLE_NAMES, NAMES(IS(SSL_ERROR_NONE, 0), IS(SSL_ERROR_SSL, 1),
        IS(SSL_ERROR_WANT_READ, 2), IS(SSL_ERROR_WANT_WRITE, 3), IS(SSL_ERROR_WANT_X509_LOOKUP, 4),
        IS(SSL_ERROR_SYSCALL, 5), IS(SSL_ERROR_ZERO_RETURN, 6), IS(SSL_ERROR_WANT_CONNECT, 7),
        IS(SSL_ERROR_WANT_ACCEPT, 8))},
    {"hex", STYLE_CODES, NULL, 0},
    {"character", STYLE_CHARACTER, NULL, 0},
    {"signal_set", STYLE_SIGNAL_SET, NULL, 0},
    {"bit_set", STYLE_BIT_SET, NULL, 0},
    {"socket_address", STYLE_SOCKET_ADDRESS, NULL, 0},
    {"option_value", STYLE_OPTION_VALUE, NULL, 0},
    {"wide_text", STYLE_WIDE_TEXT, NULL, 0},
    {"vararg", STYLE_VARARG, NULL, 0},
    {"code_point", STYLE_CODE_POINT, NULL, 0},
    {"numbered", STYLE_NUMBERED, NULL, 0},
    {"handle", STYLE_HANDLE, NULL, 0},
    {"by_address", STYLE_BY_ADDRESS, NULL, 0},
    {"annotated", STYLE_ANNOTATED, NULL, 0},
    {"reference", STYLE_REFERENCE, NULL, 0},
    {"minor", STYLE_MINOR, NULL, 0},
    {"tuple", STYLE_TUPLE, NULL, 0},
    {"results", STYLE_RESULTS, NULL, 0},
    {"nil", STYLE_NIL, NULL, 0},
    {"entry", STYLE_ENTRY, NULL, 0},
    {"duration_ns", STYLE_DURATION, NAMES({"ns", 1, 1000000000})},
    {"duration_us", STYLE_DURATION, NAMES({"us", 1, 1000000})},
    {"duration_ms", STYLE_DURATION, NAMES({"ms", 1, 1000})},
    {"duration_s", STYLE_DURATION, NAMES({"s", 1, 1})},
    {"duration_min", STYLE_DURATION, NAMES({"min", 60, 1})},
    {"duration_h", STYLE_DURATION, NAMES({"h", 3600, 1})},
    {"duration_d", STYLE_DURATION, NAMES({"d", 86400, 1})},
    {"date_ns", STYLE_DATE, NAMES({"ns", 1, 1000000000})},
    {"date_us", STYLE_DATE, NAMES({"us", 1, 1000000})},
    {"date_ms", STYLE_DATE, NAMES({"ms", 1, 1000})},
    {"date_s", STYLE_DATE, NAMES({"s", 1, 1})},
    {"date_min", STYLE_DATE, NAMES({"min", 60, 1})},
    {"date_h", STYLE_DATE, NAMES({"h", 3600, 1})},
    {"date_d", STYLE_DATE, NAMES({"d", 86400, 1})},
};
// clang-format on

const struct style *style_find(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(styles); i++)
        if (strcmp(styles[i].name, name) == 0)
            return &styles[i];
    return NULL;
}

const struct style *style_of_time(enum style_kind kind, int64_t seconds, int64_t parts)
{
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++)
        if (style->kind == kind && style->names->value == seconds && style->names->mask == parts)
            return style;
    return NULL;
}

static bool has_member(const struct layout *layout, uint32_t index, enum layout_kind kind)
{
    return layout->kind == LAYOUT_STRUCT && index < layout->count &&
           layout->members[index].layout->kind == kind;
}

bool style_fits(const struct style *style, const struct layout *layout)
{
    if (!style)
        return false;
    switch (style->kind) {
    case STYLE_SIGNAL_SET:
    case STYLE_BIT_SET:
        return layout->count == 1 && has_member(layout, 0, LAYOUT_ARRAY) &&
               layout->members->layout->element->kind == LAYOUT_INTEGER;
    case STYLE_SOCKET_ADDRESS:
    case STYLE_OPTION_VALUE:
        return layout->kind == LAYOUT_TEXT;
    case STYLE_WIDE_TEXT:
        return layout->kind == LAYOUT_SEQUENCE && layout->element->kind == LAYOUT_INTEGER &&
               (layout->element->size == sizeof(uint16_t) ||
                layout->element->size == sizeof(uint32_t));
    case STYLE_VARARG:
        return layout->count == 3 && has_member(layout, 0, LAYOUT_ENUM) &&
               has_member(layout, 1, LAYOUT_ADDRESS) && has_member(layout, 2, LAYOUT_STRING);
    case STYLE_HANDLE: // glibc passes a socket's address as a union of pointers
        return layout->kind == LAYOUT_POINTER || has_member(layout, 0, LAYOUT_ADDRESS);
    case STYLE_BY_ADDRESS:
    case STYLE_REFERENCE:
        return layout->kind == LAYOUT_POINTER;
    case STYLE_ANNOTATED:
        return layout->kind == LAYOUT_STRUCT && layout->count;
    case STYLE_NIL:
        return layout->kind == LAYOUT_POINTER || layout->kind == LAYOUT_ADDRESS;
    case STYLE_MINOR:
        return true;
    case STYLE_NUMBERED:
    case STYLE_TUPLE:
    case STYLE_RESULTS:
    case STYLE_ENTRY:
        return layout->kind == LAYOUT_STRUCT;
    case STYLE_DURATION:
        return layout->kind == LAYOUT_INTEGER || layout->kind == LAYOUT_FLOAT ||
               layout->kind == LAYOUT_EXTENDED;
    default:
        return (layout->kind == LAYOUT_INTEGER && layout->size <= sizeof(uint64_t)) ||
               (layout->kind == LAYOUT_ADDRESS && style->kind == STYLE_CODES);
    }
}

const struct member *style_find_annotation(const struct layout *layout)
{
    bool is_annotated = layout->style && layout->style->kind == STYLE_ANNOTATED;
    return is_annotated ? &layout->members[layout->count - 1] : NULL;
}

const char *style_name_of(const struct style *style, int64_t value)
{
    for (size_t i = 0; i < style->count; i++)
        if (style->names[i].value == value)
            return style->names[i].name;
    return NULL;
}

bool style_find_constant(const char *name, int64_t *value)
{
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++) {
        for (size_t i = 0; style->kind < STYLE_DEPENDENT && i < style->count; i++) {
            *value = style->names[i].value;
            if (strcmp(style->names[i].name, name) == 0)
                return true;
        }
    }
    return false;
}
