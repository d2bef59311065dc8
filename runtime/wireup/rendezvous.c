#include "runtime/wireup/rendezvous.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/util/memory.h"

#define MESSAGE_OFFERS "rendezvous.offers" /* a gather; the data is offers */
#define MESSAGE_CHOICE "rendezvous.choice" /* the data is one offer, or nothing */

#define ADDRESS_BITS 128
#define IPV4_OFFSET 12 /* bytes before an IPv4 address in its IPv6 form */
#define OFFERS_MAX 256 /* from one host */

/* The addresses of two other hosts are enough to judge by. */
enum role {
    ROLE_FIRST,
    ROLE_SECOND,
    ROLE_LAST,
    ROLES
};

/* One address of a host, as it is sent. */
struct offer {
    struct in6_addr address;
    uint16_t port; /* in network order */
    uint8_t prefix_bits;
    uint8_t role;
};

struct rendezvous {
    struct channel *channel;
    void (*ready)(void *context, const struct strv *variables);
    void *context;
};

/* ---- Addresses ---- */

static bool read_address(const struct sockaddr *from, struct in6_addr *address)
{
    if (from && from->sa_family == AF_INET6) {
        *address = ((const struct sockaddr_in6 *)from)->sin6_addr;
        return true;
    }
    if (!from || from->sa_family != AF_INET)
        return false;

    *address = (struct in6_addr){.s6_addr = {[IPV4_OFFSET - 2] = UINT8_MAX, UINT8_MAX}};
    memcpy(address->s6_addr + IPV4_OFFSET, &((const struct sockaddr_in *)from)->sin_addr,
           sizeof(struct in_addr));
    return true;
}

static bool is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[IPV4_OFFSET] == IN_LOOPBACKNET);
}

static bool read_interface(const struct ifaddrs *interface, struct offer *offer)
{
    struct in6_addr mask;

    if (!(interface->ifa_flags & IFF_RUNNING) || (interface->ifa_flags & IFF_LOOPBACK) ||
        !read_address(interface->ifa_addr, &offer->address) ||
        IN6_IS_ADDR_LINKLOCAL(&offer->address) || !read_address(interface->ifa_netmask, &mask))
        return false;

    size_t first = IN6_IS_ADDR_V4MAPPED(&offer->address) ? IPV4_OFFSET : 0;

    offer->prefix_bits = (uint8_t)(first * CHAR_BIT);
    for (size_t i = first; i < sizeof mask; i++)
        offer->prefix_bits += __builtin_popcount(mask.s6_addr[i]);
    return true;
}

/* Higher for an address that `other` is likelier to reach: one on its own link above all, IPv4
 * first; then one that starts as its own does. 0 for the other family, and -1 for the same. */
static int nearness(const struct offer *offer, const struct in6_addr *other)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(other);
    int common = 0;

    if (is_ipv4 != IN6_IS_ADDR_V4MAPPED(&offer->address))
        return 0;
    while (common < ADDRESS_BITS &&
           !((offer->address.s6_addr[common / CHAR_BIT] ^ other->s6_addr[common / CHAR_BIT]) &
             (0x80 >> common % CHAR_BIT)))
        common++;

    if (common == ADDRESS_BITS)
        return -1;
    return common >= offer->prefix_bits ? ADDRESS_BITS + 1 + is_ipv4 : common + 1;
}

/* ---- The root ---- */

/* An address that another host has too, as a container bridge's, leads that host to itself. */
static int score(const struct offer *offer, const struct offer *offers, size_t count)
{
    int best[ROLES] = {0};
    bool heard[ROLES] = {false};

    for (const struct offer *other = offers; other < offers + count; other++) {
        if (other->role == ROLE_FIRST || other->role >= ROLES)
            continue;

        int near = nearness(offer, &other->address);

        if (near < 0)
            return 0;
        heard[other->role] = true;
        best[other->role] = MAX(best[other->role], near);
    }
    return MIN(heard[ROLE_SECOND] ? best[ROLE_SECOND] : INT_MAX,
               heard[ROLE_LAST] ? best[ROLE_LAST] : INT_MAX);
}

/* Host 0 offers loopback first, which stays if all hosts are one machine. */
static bool on_offers(void *channel, const struct message *message)
{
    size_t count = message->size / sizeof(struct offer);

    if (message->size % sizeof(struct offer) || count > (size_t)ROLES * OFFERS_MAX)
        return false;

    struct offer *offers = memory_new(count, sizeof *offers);
    const struct offer *choice = NULL;
    int best = 0;

    if (count > 0)
        memcpy(offers, message->data, message->size);
    for (const struct offer *offer = offers; offer < offers + count; offer++) {
        int own = offer->role == ROLE_FIRST && !is_loopback(&offer->address)
                      ? score(offer, offers, count)
                      : 0;

        if (offer->role == ROLE_FIRST && (!choice || own > best)) {
            choice = offer;
            best = own;
        }
    }

    channel_send(channel, CHANNEL_ALL,
                 &(struct message){
                     .kind = MESSAGE_CHOICE, .data = choice, .size = choice ? sizeof *choice : 0});
    free(offers);
    return true;
}

void rendezvous_serve(struct channel *channel)
{
    channel_handle(channel, MESSAGE_OFFERS, on_offers, channel);
}

/* ---- A host ---- */

/* In network order; 0 if there is none. The socket is closed, as a rank must be able to bind it. */
static uint16_t find_free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof address;
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (descriptor < 0)
        return 0;
    if (bind(descriptor, (struct sockaddr *)&address, size) != 0 ||
        getsockname(descriptor, (struct sockaddr *)&address, &size) != 0)
        address.sin_port = 0;
    close(descriptor);
    return address.sin_port;
}

static bool own_name_leads_out(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct addrinfo *found;
    struct in6_addr address;

    if (gethostname(name, sizeof name - 1) != 0 || getaddrinfo(name, NULL, NULL, &found) != 0)
        return false;

    bool leads_out = read_address(found->ai_addr, &address) && !is_loopback(&address);

    freeaddrinfo(found);
    return leads_out;
}

/* Gloo listens where the host's name leads, and on many systems that is loopback. */
static void name_interface(const struct offer *choice, struct strv *variables)
{
    struct ifaddrs *interfaces;
    const char *name = NULL;
    int best = 0;

    if (is_loopback(&choice->address) || own_name_leads_out() || getifaddrs(&interfaces) != 0)
        return;

    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        struct offer own;
        int near = read_interface(interface, &own) ? nearness(&own, &choice->address) : 0;

        if (best >= 0 && (near < 0 || near > best)) {
            name = interface->ifa_name;
            best = near;
        }
    }
    if (name)
        strv_take(variables, memory_format("GLOO_SOCKET_IFNAME=%s", name));
    freeifaddrs(interfaces);
}

static void finish(const struct rendezvous *rendezvous, const struct offer *choice)
{
    struct strv variables = {0};

    if (choice && choice->port) {
        bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&choice->address);
        char text[INET6_ADDRSTRLEN];

        inet_ntop(is_ipv4 ? AF_INET : AF_INET6,
                  choice->address.s6_addr + (is_ipv4 ? IPV4_OFFSET : 0), text, sizeof text);
        strv_take(&variables, memory_format("MASTER_ADDR=%s", text));
        strv_take(&variables, memory_format("MASTER_PORT=%u", ntohs(choice->port)));
        name_interface(choice, &variables);
    }
    rendezvous->ready(rendezvous->context, &variables);
    strv_clear(&variables);
}

static bool on_choice(void *context, const struct message *message)
{
    const struct rendezvous *rendezvous = context;
    struct offer choice;

    if (message->size != 0 && message->size != sizeof choice)
        return false;
    if (message->size > 0)
        memcpy(&choice, message->data, sizeof choice);

    channel_handle(rendezvous->channel, MESSAGE_CHOICE, NULL, NULL);
    finish(rendezvous, message->size > 0 ? &choice : NULL);
    return true;
}

static size_t list_offers(enum role role, struct offer offers[OFFERS_MAX])
{
    struct offer offer = {.role = (uint8_t)role};
    struct ifaddrs *interfaces;
    size_t count = 0;

    if (role == ROLE_FIRST) {
        offer.port = find_free_port();
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &offer.address);
        offers[count++] = offer;
    }
    if (role == ROLES || getifaddrs(&interfaces) != 0)
        return count;

    for (const struct ifaddrs *next = interfaces; next && count < OFFERS_MAX;
         next = next->ifa_next) {
        if (read_interface(next, &offer))
            offers[count++] = offer;
    }
    freeifaddrs(interfaces);
    return count;
}

struct rendezvous *rendezvous_new(struct channel *channel,
                                  void (*ready)(void *context, const struct strv *variables),
                                  void *context)
{
    struct rendezvous *rendezvous = memory_new(1, sizeof *rendezvous);
    int self = channel_self(channel);
    int last = channel_host_count(channel) - 1;
    struct offer offers[OFFERS_MAX] = {0};
    size_t count = list_offers(self <= ROLE_SECOND ? (enum role)self
                               : self == last      ? ROLE_LAST
                                                   : ROLES,
                               offers);

    *rendezvous = (struct rendezvous){channel, ready, context};
    if (last == 0) {
        finish(rendezvous, offers);
        return rendezvous;
    }

    channel_handle(channel, MESSAGE_CHOICE, on_choice, rendezvous);
    channel_gather(
        channel, "", NULL, 0,
        &(struct message){.kind = MESSAGE_OFFERS, .data = offers, .size = count * sizeof *offers});
    return rendezvous;
}

void rendezvous_free(struct rendezvous *rendezvous)
{
    if (rendezvous)
        channel_handle(rendezvous->channel, MESSAGE_CHOICE, NULL, NULL);
    free(rendezvous);
}
