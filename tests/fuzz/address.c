/* Any bytes as an address in text and as a packed list. What is accepted must survive both forms.
 */
#include <stdlib.h>
#include <string.h>

#include "oob/endpoint/address.h"
#include "tests/fuzz/fuzz.h"

static void check_same(const struct address_list *first, const struct address_list *second)
{
    check(first->count == second->count &&
          memcmp(first->items, second->items, first->count * sizeof *first->items) == 0);
}

static void check_both_forms(const struct address_list *list)
{
    char text[ADDRESS_TEXT_MAX];
    char name[ADDRESS_NAME_MAX];
    uint8_t packed[ADDRESSES_PACKED_MAX];
    struct address_list unpacked = {0};
    struct target target;

    if (list->count == 0)
        return;
    address_name(&list->items[0], name);
    address_format(1, list, text, sizeof text);
    check(!address_parse(text, &target));
    check_same(list, &target.addresses);
    address_unpack(packed, address_pack(list->items, list->count, packed), &unpacked);
    check_same(list, &unpacked);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct address_list list = {0};
    struct target target;

    check(text);
    if (!address_parse(text, &target)) {
        check(target.incarnation || (*target.host && target.port));
        check_both_forms(&target.addresses);

        struct address_list surplus = {.count = 1};
        while (address_next(&target.surplus, surplus.items))
            check_both_forms(&surplus);
    }
    free(text);

    address_unpack(data, size, &list);
    check_both_forms(&list);
    return 0;
}
