#include "runtime/hosts/local.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/util/strv.h"
#include "runtime/util/textfile.h"

#define LOOPBACK_NETWORK 127
#define BLANKS " \t"

static const void *address_bytes(const struct sockaddr *address)
{
    const void *any = address;

    if (address->sa_family == AF_INET)
        return &((const struct sockaddr_in *)any)->sin_addr;
    return &((const struct sockaddr_in6 *)any)->sin6_addr;
}

/* `bytes` are a struct in_addr or in6_addr, as `family` says. */
static bool is_own_address(int family, const void *bytes)
{
    static struct ifaddrs *interfaces; /* read once, since a list may hold many addresses */
    size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    if (family == AF_INET ? *(const unsigned char *)bytes == LOOPBACK_NETWORK
                          : memcmp(bytes, &in6addr_loopback, size) == 0)
        return true;
    if (!interfaces && getifaddrs(&interfaces) != 0)
        return false;

    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        if (entry->ifa_addr && entry->ifa_addr->sa_family == family &&
            memcmp(address_bytes(entry->ifa_addr), bytes, size) == 0)
            return true;
    }
    return false;
}

static bool is_own_address_text(const char *text)
{
    struct in6_addr address;

    if (inet_pton(AF_INET, text, &address) == 1)
        return is_own_address(AF_INET, &address);
    return inet_pton(AF_INET6, text, &address) == 1 && is_own_address(AF_INET6, &address);
}

static bool gather_aliases(void *aliases, char *line, uint64_t number)
{
    (void)number;
    line[strcspn(line, "#")] = '\0';

    const char *address = strtok_r(line, BLANKS, &line);

    if (address && is_own_address_text(address)) {
        for (const char *name; (name = strtok_r(NULL, BLANKS, &line));)
            strv_add(aliases, name);
    }
    return true;
}

/* Asking a name server about every host of a list would take too long, and may hang. */
static bool is_alias_in_hosts_file(const char *name)
{
    static struct strv aliases;
    static bool is_read;
    const char *cause;

    if (!is_read)
        (void)textfile_read(_PATH_HOSTS, gather_aliases, &aliases, &cause);
    is_read = true;

    for (size_t i = 0; i < aliases.count; i++) {
        if (strcasecmp(name, aliases.items[i]) == 0)
            return true;
    }
    return false;
}

static bool resolves_to_own_address(const char *name)
{
    struct addrinfo *found;
    bool own = false;

    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    for (const struct addrinfo *entry = found; entry && !own; entry = entry->ai_next)
        own = is_own_address(entry->ai_family, address_bytes(entry->ai_addr));
    freeaddrinfo(found);
    return own;
}

bool host_is_local(const char *name)
{
    static struct utsname system;

    if (is_own_address_text(name))
        return true;
    if (!system.nodename[0])
        (void)uname(&system);
    if (strcasecmp(name, "localhost") == 0 || strcasecmp(name, system.nodename) == 0)
        return true;

    size_t length = strcspn(name, ".");

    if (length != strcspn(system.nodename, ".") || strncasecmp(name, system.nodename, length) != 0)
        return is_alias_in_hosts_file(name) && resolves_to_own_address(name);

    /* On "node1", "node1.elsewhere" may well be another machine. */
    return !name[length] || resolves_to_own_address(name);
}

bool host_needs_login(const char *name, const char *user, int port)
{
    if (port || !host_is_local(name))
        return true;

    const struct passwd *account = user ? getpwuid(geteuid()) : NULL;

    return user && !(account && strcmp(account->pw_name, user) == 0);
}
