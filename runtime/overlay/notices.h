/* Carries warnings from every node to oobrun, which shows each topic once. */
#ifndef RUNTIME_OVERLAY_NOTICES_H
#define RUNTIME_OVERLAY_NOTICES_H

#include "runtime/overlay/tree.h"
#include "runtime/util/strv.h"

struct notices {
    void (*show)(void *context, const char *text); /* called on oobrun only */
    void *context;

    struct tree *tree;
    struct strv waiting; /* topics and texts in turn */
    struct strv shown;   /* topics */
};

/* A daemon can send nothing before it knows its place, so notices wait for notices_serve(). */
void notices_add(struct notices *notices, const char *topic, const char *text);
void notices_serve(struct notices *notices, struct tree *tree);

void notices_clear(struct notices *notices);

#endif
