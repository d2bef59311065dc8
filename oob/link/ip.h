/* IP addresses in the 16-byte form of a link_address, and the user's choice of interfaces. Both
 * links need these, since a RoCE GID is an IP address. */
#ifndef OOB_LINK_IP_H
#define OOB_LINK_IP_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "oob/link/link.h"

bool ip_is_v4(const uint8_t host[16]);
bool ip_is_loopback(const uint8_t host[16]);
bool ip_is_link_local(const uint8_t host[16]); /* fe80::/10, which needs an interface too */

/* How many leading bits two addresses share, 0 to 128. */
unsigned ip_common_bits(const uint8_t first[16], const uint8_t second[16]);

/* Dotted for IPv4. Returns `text`. */
const char *ip_format(const uint8_t host[16], char text[INET6_ADDRSTRLEN]);

/* Sets `host`, `port` and `kind`, and zeroes the rest. False for a family other than IP. */
bool ip_from_socket_address(const struct sockaddr *source, struct link_address *address);

/* How many bits of the 16-byte form a netmask covers. NULL covers all. */
unsigned ip_prefix_bits(const struct sockaddr *netmask);

/* Gives AF_INET for IPv4 and AF_INET6 otherwise, and returns the size. */
socklen_t ip_to_socket_address(const struct link_address *address, struct sockaddr_storage *target);

/* Whether `list` is a well-formed value of the `iface` option. */
bool ip_interfaces_valid(const char *list);

/* The place in `list` of the first entry that names this interface or covers this address: 0 if
 * the list is empty, and -1 if no entry does. */
int ip_interfaces_match(const char *list, const char *name, const uint8_t host[16]);

#endif
