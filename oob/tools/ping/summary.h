/* A client's results and routes, as JSON and as text. */
#ifndef OOB_TOOLS_PING_SUMMARY_H
#define OOB_TOOLS_PING_SUMMARY_H

#include <stdio.h>

#include <jansson.h>

#include "oob/tools/ping/probe.h"

/* Each adds a few members to a JSON object. */
void summary_add_counts(json_t *object, const struct outcome *outcome);
void summary_add_times(json_t *object, const struct latency *latency);
void summary_add_rates(json_t *object, const struct outcome *outcome);

/* The route that carries the traffic now, or NULL. The caller owns a reference. */
json_t *summary_active_route(const struct probe *probe);

/* One route in a few words, with no newline. */
void summary_write_route(FILE *stream, const json_t *route);

/* A line for each route, with what trying it showed. */
void summary_write_routes(FILE *stream, const json_t *routes);

/* The closing lines of a run, from the whole document. */
void summary_print(const json_t *document);

#endif
