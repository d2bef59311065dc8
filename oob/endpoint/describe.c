#include "oob/endpoint/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "oob/endpoint/hello.h"
#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/routes.h"
#include "oob/endpoint/table.h"

struct view {
    const char *link;
    struct link_local local; /* zero if it is gone */
    char from[ADDRESS_NAME_MAX], to[ADDRESS_NAME_MAX];
    bool is_active;
    const char *state;
    const char *reason;       /* or NULL */
    unsigned carried, rtt_us; /* or 0 */
};

static void judge(const struct peer *peer, const struct link_route *route, struct view *view)
{
    const struct path *found = path_probe_result(peer, route);
    struct path path = found ? *found : (struct path){0};
    bool works = path.carried > 0;

    /* Between pings, the traffic itself tells most about the route that it takes. */
    if (view->is_active && path_probe_is_troubled(peer)) {
        works = false;
        path.tried = true;
        path.refusal = peer->refusal ? peer->refusal : path.refusal;
    } else if (view->is_active && !path.tried) {
        works = peer->connection.confirmed;
    }
    if (view->is_active && path.rtt_us == 0)
        path.rtt_us = (uint32_t)(peer->connection.rtt.smoothed_ns / MICROSECOND);

    view->state = works ? "working" : path.refusal ? "down" : path.tried ? "silent" : "untried";
    view->reason = !works && path.refusal ? strerror(path.refusal) : NULL;
    view->carried = path.carried;
    view->rtt_us = works ? path.rtt_us : 0;
}

static void look_at(const struct peer *peer, const struct link_route *route, struct view *view)
{
    const oob_endpoint *endpoint = endpoint_of(peer);
    const struct link_local *local = routes_local(endpoint, route);

    *view = (struct view){.link = link_of(endpoint, route)->operations->name,
                          .local = local ? *local : (struct link_local){.device = "a lost device"},
                          .from = "a lost address",
                          .is_active = route_equal(route, &peer->route)};
    if (local)
        address_name(&view->local.address, view->from);
    address_name(&route->remote, view->to);
    judge(peer, route, view);
}

void describe_peer(const struct peer *peer, char name[DESCRIPTION_MAX])
{
    if (peer_awaits_hello(peer))
        snprintf(name, DESCRIPTION_MAX, "%s", hello_name(peer));
    else if (peer->route.remote.kind)
        address_name(&peer->route.remote, name);
    else
        snprintf(name, DESCRIPTION_MAX, "endpoint %016" PRIx64, peer->connection.remote);
}

void describe_routes(const struct peer *peer, char text[DESCRIPTION_MAX])
{
    struct link_route routes[ROUTES_MAX];
    size_t count = routes_list(peer, routes);
    size_t used = 0;

    snprintf(text, DESCRIPTION_MAX, "No link of this host leads to any of its addresses.");
    for (size_t i = 0; i < count && used < DESCRIPTION_MAX; i++) {
        struct view view;

        look_at(peer, &routes[i], &view);
        used += (size_t)snprintf(text + used, DESCRIPTION_MAX - used, "%s%s on %s, %s to %s: %s",
                                 i ? "\n" : "", view.link, view.local.device, view.from, view.to,
                                 view.reason ? view.reason : view.state);
    }
}

static void list_listeners(const struct peer *peer, oob_table *table)
{
    const struct address_list *listeners = hello_listeners(peer);
    char name[ADDRESS_NAME_MAX];

    for (enum link_index index = 0; index < LINKS; index++) {
        const struct link *link = endpoint_of(peer)->links.open[index];

        for (size_t i = 0; link && i < listeners->count; i++) {
            const char *refusal = hello_refusal(peer, index, i);

            table_add(table, HELP_ARGS("link", link->operations->name, "remote",
                                       address_name(&listeners->items[i], name), "active", "no",
                                       "state", refusal ? "down" : "silent", "reason", refusal));
        }
    }
}

static int list_routes(const oob_endpoint *endpoint, oob_peer peer, oob_table **table)
{
    const struct peer *found = peers_find(&endpoint->peers, peer);
    struct link_route routes[ROUTES_MAX];

    if (!found)
        return peers_missing_status(&endpoint->peers, peer);

    oob_table *list = table_new();
    if (peer_awaits_hello(found))
        list_listeners(found, list);

    size_t count = routes_list(found, routes);
    for (size_t i = 0; i < count; i++) {
        struct view view;

        look_at(found, &routes[i], &view);
        table_add(list,
                  HELP_ARGS("link", view.link, "device", view.local.device, "port",
                            view.local.port_number ? HELP_NUMBER(view.local.port_number) : NULL,
                            "local", view.from, "remote", view.to, "active",
                            view.is_active ? "yes" : "no", "state", view.state, "mtu",
                            HELP_NUMBER(routes[i].mtu), "mtu_in_use",
                            view.is_active ? HELP_NUMBER(found->route.mtu) : NULL, "carried",
                            view.carried ? HELP_NUMBER(view.carried) : NULL, "rtt_us",
                            view.rtt_us ? HELP_NUMBER(view.rtt_us) : NULL, "reason", view.reason));
    }
    return table_finish(list, table);
}

int oob_list_routes(const oob_endpoint *endpoint, oob_peer peer, oob_table **table)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    int status = list_routes(endpoint, peer, table);
    lock_release(endpoint->lock);
    return status;
}
