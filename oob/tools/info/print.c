#include "oob/tools/info/print.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "oob/tools/document.h"

#define TEXT_COLUMNS 76

static bool is_on(const json_t *link, const char *kind, const char *device)
{
    return strcmp(document_text(link, "link"), kind) == 0 &&
           (!device || strcmp(document_text(link, "device"), device) == 0);
}

static bool share_port(const json_t *link, const json_t *other)
{
    return is_on(other, document_text(link, "link"), document_text(link, "device")) &&
           document_integer(link, "port") == document_integer(other, "port");
}

static bool is_first_of_port(const json_t *links, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (share_port(json_array_get(links, index), json_array_get(links, earlier)))
            return false;
    return true;
}

static void print_address(const json_t *link)
{
    fputs("    ", stdout);
    if (json_object_get(link, "gid_index"))
        printf("GID %lld %s ", document_integer(link, "gid_index"),
               document_text(link, "gid_type"));
    if (*document_text(link, "address"))
        printf("%s  ", document_text(link, "address"));

    if (json_is_true(json_object_get(link, "used")))
        puts("used");
    else
        printf("not used: %s\n", document_text(link, "reason"));
}

/* A port or interface, then each of its addresses. */
static void print_port(const json_t *links, const json_t *first)
{
    const json_t *link;
    size_t index;

    if (json_object_get(first, "port"))
        printf("  port %lld: ", document_integer(first, "port"));
    else
        printf("  %s: ", document_text(first, "device"));
    fputs(document_text(first, "state"), stdout);
    if (*document_text(first, "link_layer"))
        printf(", %s", document_text(first, "link_layer"));
    if (document_integer(first, "lid"))
        printf(", LID %lld", document_integer(first, "lid"));
    if (document_integer(first, "mtu"))
        printf(", payload %lld", document_integer(first, "mtu"));
    putchar('\n');

    json_array_foreach (links, index, link)
        if (share_port(first, link))
            print_address(link);
}

static void print_ports(const json_t *links, const char *kind, const char *device)
{
    const json_t *link;
    size_t index;

    json_array_foreach (links, index, link)
        if (is_on(link, kind, device) && is_first_of_port(links, index))
            print_port(links, link);
}

static void print_device(const json_t *device, const json_t *links)
{
    printf("\nRDMA device %s\n", document_text(device, "name"));
    if (json_object_get(device, "error"))
        printf("  cannot be queried: %s\n", document_text(device, "error"));
    else
        printf("  firmware %s, max_qp_wr %lld, max_sge %lld, max_ah %lld, max_mr %lld, "
               "max_srq %lld\n",
               document_text(device, "firmware"), document_integer(device, "max_qp_wr"),
               document_integer(device, "max_sge"), document_integer(device, "max_ah"),
               document_integer(device, "max_mr"), document_integer(device, "max_srq"));
    if (json_object_get(device, "cpus"))
        printf("  near CPUs %s, NUMA nodes %s\n", document_text(device, "cpus"),
               document_text(device, "numa_nodes"));
    print_ports(links, "ud", document_text(device, "name"));
}

static void print_limit(const json_t *limit)
{
    if (json_is_integer(limit))
        printf("%lld KiB", (long long)json_integer_value(limit) / 1024);
    else
        fputs("unlimited", stdout);
}

static void print_choice(const json_t *links)
{
    const json_t *link;
    size_t index;
    unsigned count = 0;

    puts("\nliboob would use, best first");
    json_array_foreach (links, index, link) {
        if (!json_is_true(json_object_get(link, "used")))
            continue;
        printf("  %u. %s %s", ++count, document_text(link, "link"), document_text(link, "device"));
        if (json_object_get(link, "port"))
            printf(" port %lld", document_integer(link, "port"));
        printf(" %s\n", document_text(link, "address"));
    }
    if (count == 0)
        puts("  nothing");
}

void print_host(const json_t *document)
{
    const json_t *links = json_object_get(document, "links");
    const json_t *devices = json_object_get(document, "devices");
    const json_t *locked = json_object_get(document, "locked_memory");
    const json_t *device;
    size_t index;

    printf("oob %s on %s\nLocked memory: ", document_text(document, "version"),
           document_text(document, "host"));
    print_limit(json_object_get(locked, "soft"));
    fputs(" (hard limit: ", stdout);
    print_limit(json_object_get(locked, "hard"));
    puts(")");

    json_array_foreach (devices, index, device)
        print_device(device, links);
    if (json_array_size(devices) == 0)
        puts("\nNo RDMA device");

    puts("\nIP interfaces");
    print_ports(links, "udp", NULL);
    print_choice(links);
}

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > TEXT_COLUMNS ? memrchr(text, ' ', TEXT_COLUMNS) : NULL;

        if (space)
            length = (size_t)(space - text);
        printf("    %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

void print_options(const json_t *options)
{
    const json_t *option;
    size_t index;

    json_array_foreach (options, index, option) {
        const char *value = document_text(option, "default");

        printf("%s (%s), default: %s", document_text(option, "name"),
               document_text(option, "variable"), *value ? value : "none");
        if (json_object_get(option, "environment"))
            printf(", in this environment: %s", document_text(option, "environment"));
        putchar('\n');
        print_wrapped(document_text(option, "description"));
    }
}

void print_self_test(const json_t *results)
{
    const json_t *result;
    size_t index;

    json_array_foreach (results, index, result)
        printf("%s %s: %s\n", document_text(result, "link"), document_text(result, "device"),
               json_is_true(json_object_get(result, "passed")) ? "passed" : "FAILED");
}
