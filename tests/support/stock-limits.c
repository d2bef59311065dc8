/* Preloaded into a program, bounds its socket buffers as Linux's stock net.core.wmem_max and
 * rmem_max do. Those settings are the whole machine's, so a test cannot lower them itself. */
#include <dlfcn.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <sys/socket.h>
#pragma GCC visibility pop

#define STOCK_LIMIT_BYTES 212992

int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
    int (*real)(int, int, int, const void *, socklen_t) = dlsym(RTLD_NEXT, __func__);
    int bytes = 0;

    if (level == SOL_SOCKET && (optname == SO_SNDBUF || optname == SO_RCVBUF))
        memcpy(&bytes, optval, sizeof bytes);
    return real(fd, level, optname, bytes > STOCK_LIMIT_BYTES ? &(int){STOCK_LIMIT_BYTES} : optval,
                optlen);
}
