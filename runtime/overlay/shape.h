/* The shape of the daemon tree, as arithmetic on host numbers.
 *
 * Hosts are numbered in depth-first order, so every subtree is one run of numbers with its top
 * first. A daemon needs to know its own run only, and a subtree is two numbers. */
#ifndef RUNTIME_OVERLAY_SHAPE_H
#define RUNTIME_OVERLAY_SHAPE_H

#include "runtime/util/span.h"

/* A subtree without its top. */
struct span shape_below(struct span subtree);

/* The hosts `below` a node are shared evenly among at most `fanout` children. */
int shape_child_count(struct span below, int fanout);
struct span shape_child(struct span below, int fanout, int child);

/* The child whose subtree holds `host`, which must be in `below`. */
int shape_child_toward(struct span below, int fanout, int host);

/* The node directly above `host`, which must be in `below`; -1 for the root of the whole tree. */
int shape_parent(struct span below, int fanout, int host);

/* `host`, which must be in `below`, and the hosts below it. */
struct span shape_subtree(struct span below, int fanout, int host);

#endif
