/* The host's IP addresses in words, for oob_list_links() and for reports. */
#include <net/if.h>

#include "oob/link/ip.h"
#include "oob/link/udp/interfaces.h"
#include "oob/link/udp/udp.h"

static const char *const reasons[] = {
    [UDP_LISTED] = "in use",
    [UDP_LOOPBACK] = "loopback reaches no other host",
    [UDP_SURPLUS] = "enough better addresses are listed",
    [UDP_NOT_PICKED] = "not picked by the iface option",
    [UDP_DOWN] = "the interface is down",
    [UDP_NO_CARRIER] = "the interface has no carrier",
    [UDP_MTU_TOO_SMALL] = "the MTU is too small",
    [UDP_DUPLICATE] = "another interface has the same address",
    [UDP_GONE] = "the address was removed",
};

static void survey_address(const struct udp_address *address, link_survey_row *row, void *context)
{
    char host[INET6_ADDRSTRLEN];
    bool used = address->use == UDP_LISTED;
    bool up = (address->adapter.flags & IFF_RUNNING) || address->usable;

    /* A NULL name ends the cells, so a used address has no reason. */
    row(context,
        HELP_ARGS("link", "udp", "device", address->local.device, "address",
                  ip_format(address->local.address.host, host), "mtu",
                  HELP_NUMBER(address->local.address.mtu), "state", up ? "up" : "down", "used",
                  used ? "yes" : "no", used ? NULL : "reason", reasons[address->use]));
}

void udp_survey(const struct link_options *options, link_survey_row *row, void *context)
{
    struct udp_interfaces interfaces = {.wanted = options->interfaces};

    /* What a failed scan did find is still worth showing. */
    (void)udp_interfaces_scan(&interfaces);

    for (size_t i = 0; i < interfaces.listed_count; i++)
        survey_address(udp_interfaces_ranked(&interfaces, i), row, context);
    for (size_t i = 0; i < interfaces.count; i++)
        if (interfaces.addresses[i].use != UDP_LISTED)
            survey_address(&interfaces.addresses[i], row, context);
    udp_interfaces_free(&interfaces);
}

void udp_describe(const struct udp_interfaces *interfaces, char *text, size_t size)
{
    size_t length = 0;

    snprintf(text, size, "It has no IP address at all.");
    for (size_t i = 0; i < interfaces->count && length < size; i++) {
        const struct udp_address *address = &interfaces->addresses[i];
        char host[INET6_ADDRSTRLEN];

        length += (size_t)snprintf(
            text + length, size - length, "%s%s %s: %s", i > 0 ? "\n" : "", address->local.device,
            ip_format(address->local.address.host, host), reasons[address->use]);
    }
}
