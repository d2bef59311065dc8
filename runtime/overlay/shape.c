#include "runtime/overlay/shape.h"

static int smaller(int one, int other)
{
    return one < other ? one : other;
}

struct span shape_below(struct span subtree)
{
    return (struct span){subtree.first + 1, subtree.count - 1};
}

int shape_child_count(struct span below, int fanout)
{
    return smaller(below.count, fanout);
}

/* The first subtrees take one host more than the rest: they are also the first to be started. */
struct span shape_child(struct span below, int fanout, int child)
{
    int size = below.count / fanout;
    int larger = below.count % fanout;

    return (struct span){below.first + child * size + smaller(child, larger),
                         size + (child < larger)};
}

int shape_child_toward(struct span below, int fanout, int host)
{
    int size = below.count / fanout;
    int larger = below.count % fanout;
    int offset = host - below.first;

    if (offset < larger * (size + 1))
        return offset / (size + 1);
    return (offset - larger) / size;
}

static struct span descend(struct span below, int fanout, int host, int *parent)
{
    for (;;) {
        struct span subtree = shape_child(below, fanout, shape_child_toward(below, fanout, host));

        *parent = below.first - 1;
        if (subtree.first == host)
            return subtree;
        below = shape_below(subtree);
    }
}

int shape_parent(struct span below, int fanout, int host)
{
    int parent;

    descend(below, fanout, host, &parent);
    return parent;
}

struct span shape_subtree(struct span below, int fanout, int host)
{
    int parent;

    return descend(below, fanout, host, &parent);
}
