// Preloaded into a test on Linux, this makes its sockets behave as those of other systems and networks do.
// A quirk is on while a file of its name is in the folder that LYNC_QUIRKS names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int has(const char *quirk) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("LYNC_QUIRKS"), quirk);
    return access(path, F_OK) == 0;
}

static int fail(int cause) {
    errno = cause;
    return -1;
}

int setsockopt(int socket, int level, int name, const void *value, socklen_t length) {
    if (level == SOL_SOCKET && name == SO_TIMESTAMPNS && has("no-arrival-times")) return fail(ENOPROTOOPT);
    if (level == IPPROTO_IP && name == IP_PKTINFO && has("options-refused")) return fail(EOPNOTSUPP);
    return REAL(setsockopt)(socket, level, name, value, length);
}

static int is_segmented(const struct msghdr *message) {
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR((struct msghdr *)message, part)) {
        if (part->cmsg_level == SOL_UDP && part->cmsg_type == UDP_SEGMENT) return 1;
    }
    return 0;
}

static int is_ipv6(const struct msghdr *message) {
    const struct sockaddr_in6 *to = message->msg_name;
    return to && to->sin6_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&to->sin6_addr);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    ssize_t as_if_sent = message->msg_iov[0].iov_len;
    if (has("sends-refused")) return fail(EPERM);
    if (is_segmented(message) && has("segments-fail")) return fail(EMSGSIZE);
    if (is_segmented(message) && has("segments-vanish")) return as_if_sent;
    if (is_ipv6(message) && has("ipv6-unreachable")) return fail(ENETUNREACH);
    if (!is_ipv6(message) && has("ipv4-vanishes")) return as_if_sent;
    return REAL(sendmsg)(socket, message, flags);
}
