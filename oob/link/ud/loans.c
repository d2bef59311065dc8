#include "oob/link/ud/loans.h"

#include <utlist.h>

#include "oob/link/ud/memory.h"

/* Registering holds up the endpoint's thread, so even an ample budget is used in steps. */
#define WINDOW_BYTES_MAX ((size_t)2 * 1024 * 1024)
#define WINDOW_BYTES_MIN ((size_t)16 * 1024)
#define WINDOWS_IN_BUDGET 4

struct ud_window {
    struct link_loan *loan;
    struct ud_device *device;
    uintptr_t start;
    uintptr_t end;
    size_t needed_until; /* a position in the message */

    struct ibv_mr *mr;          /* NULL: refused, and not to be tried again for each packet */
    struct link_region *region; /* if `mr` is that region's */
    struct ud_use use;

    struct ud_window *prev, *next;
};

struct link_loan {
    void *owner;
    size_t length;
    struct ud_window *windows;
    size_t draining_count;
    bool is_recalled;

    struct link_loan *prev, *next;
};

/* The byte of a loan that is to be sent next. */
struct place {
    struct link_loan *loan;
    struct ud_device *device;
    struct link_cursor cursor;
    const uint8_t *address;
    size_t position;
};

void ud_loans_open(struct ud_loans *loans, struct ud_common *common)
{
    *loans = (struct ud_loans){.common = common, .regions.common = common};
}

static void free_loan(struct ud_loans *loans, struct link_loan *loan)
{
    DL_DELETE(loans->all, loan);
    free(loan);
}

void ud_loans_close(struct ud_loans *loans)
{
    while (loans->all)
        free_loan(loans, loans->all);
    ud_regions_close(&loans->regions);
}

/* Before Linux 5.13, a fork either parts the process from the pages that the device reads or, after
 * ibv_fork_init(), hides them and their neighbours from the child. Copying harms neither. */
bool ud_loans_may_pin(struct ud_loans *loans)
{
    if (!loans->has_checked_fork)
        loans->survives_fork = ibv_is_fork_initialized() == IBV_FORK_UNNEEDED;
    loans->has_checked_fork = true;
    return loans->survives_fork;
}

struct link_loan *ud_loans_lend(struct ud_loans *loans, const struct iovec *pieces, size_t count,
                                void *owner)
{
    size_t length = 0;

    for (size_t i = 0; i < count; i++)
        length += pieces[i].iov_len;
    if (length < loans->common->options.zero_copy_threshold && loans->regions.count == 0)
        return NULL;

    struct link_loan *loan = ud_loans_may_pin(loans) ? malloc(sizeof(*loan)) : NULL;
    if (loan) {
        *loan = (struct link_loan){.owner = owner, .length = length};
        DL_APPEND(loans->all, loan);
    }
    return loan;
}

static void free_window(struct ud_loans *loans, struct ud_window *window)
{
    if (window->region) {
        ud_region_release(&loans->regions, window->region);
    } else if (window->mr) {
        loans->pinned_bytes -= ud_pinned_size(window->mr->addr, window->mr->length);
        ud_unpin(loans->common, window->mr);
    }
    free(window);
}

/* A window on `size` bytes from `start`, of which `run` from the place on are this message's. */
static struct ud_window *add_window(const struct place *place, const uint8_t *start, size_t size,
                                    size_t run)
{
    struct ud_window *window = malloc(sizeof(*window));

    if (window) {
        *window = (struct ud_window){
            .loan = place->loan,
            .device = place->device,
            .start = (uintptr_t)start,
            .end = (uintptr_t)start + size,
            .needed_until = place->position + run,
        };
        DL_PREPEND(place->loan->windows, window);
    }
    return window;
}

static size_t run_from(const struct place *place, size_t limit)
{
    return link_cursor_run(place->cursor, MIN(limit, place->loan->length - place->position));
}

static struct ud_window *open_on_region(const struct place *place, struct link_region *region)
{
    size_t run = run_from(place, region->size - (size_t)(place->address - region->data));
    struct ud_window *window = add_window(place, region->data, region->size, run);

    if (!window)
        return NULL;

    window->region = region;
    region->references++;
    window->mr = ud_region_register(region, place->device);
    if (!window->mr)
        ud_notify_copying(place->device->common, place->device->domain->pd, region->size, errno);
    return window;
}

/* `gap` is how far it is to the loan's next window. */
static struct ud_window *open_lazily(struct ud_loans *loans, const struct place *place, size_t gap)
{
    struct ud_common *common = loans->common;
    size_t threshold = common->options.zero_copy_threshold;
    size_t budget = MIN(common->options.pin_budget, UD_LOANS_SHARE(common->memlock_limit));
    size_t largest = MIN(MAX(budget / WINDOWS_IN_BUDGET, WINDOW_BYTES_MIN), WINDOW_BYTES_MAX);

    size_t run = run_from(place, MIN(gap, MAX(largest, threshold)));
    if (run < threshold)
        return NULL;

    size_t size = MIN(run, largest);
    size_t charge = ud_pinned_size(place->address, size);
    if (loans->pinned_bytes + charge > budget || charge > ud_memlock_left(common))
        return NULL;

    struct ud_window *window = add_window(place, place->address, size, size);
    if (!window)
        return NULL;

    window->mr = ud_pin(common, place->device->domain->pd, place->address, size);
    if (window->mr)
        loans->pinned_bytes += charge;
    else
        ud_notify_copying(common, place->device->domain->pd, size, errno);
    return window;
}

static struct ud_window *window_at(struct ud_loans *loans, const struct place *place)
{
    uintptr_t address = (uintptr_t)place->address;
    size_t gap = SIZE_MAX;
    struct ud_window *window;

    DL_FOREACH (place->loan->windows, window) {
        if (window->device != place->device)
            continue;
        if (address < window->start)
            gap = MIN(gap, window->start - address);
        else if (address < window->end)
            return window;
    }

    struct link_region *region = ud_regions_find(&loans->regions, place->address);
    return region ? open_on_region(place, region) : open_lazily(loans, place, gap);
}

/* A window follows one queue at a time. While another port still reads it, this one copies. */
static bool claim(struct ud_window *window, struct ud_use use)
{
    if (!window->mr || (window->use.sender != use.sender && !ud_use_is_over(&window->use)))
        return false;

    window->use = use;
    return true;
}

size_t ud_loans_cover(struct ud_loans *loans, struct ud_port *port, const struct link_train *train,
                      struct ud_span spans[UD_SPANS_MAX])
{
    struct ud_use use = {&port->sender, port->sender.issued + link_train_count(train)};
    struct place place = {
        .loan = train->loan,
        .device = port->device,
        .cursor = {train->pieces, train->offset},
    };
    size_t count = 0;

    /* With one element, the head alone forces a copy. */
    if (port->sender.limits.elements == 1 && train->head_size > 0)
        return 0;

    for (size_t done = 0; done < train->length && count < UD_SPANS_MAX;) {
        place.address = link_cursor_address(&place.cursor);
        place.position = train->position + done;

        struct ud_window *window = window_at(loans, &place);
        size_t size = link_cursor_run(place.cursor, train->length - done);

        if (window) {
            size = MIN(size, window->end - (uintptr_t)place.address);
            window->needed_until = MAX(window->needed_until, place.position + size);
            if (claim(window, use))
                spans[count++] = (struct ud_span){done, done + size, window->mr->lkey};
        }
        place.cursor.offset += size;
        done += size;
    }
    return count;
}

void ud_loans_acknowledge(struct ud_loans *loans, struct link_loan *loan, size_t position)
{
    struct ud_window *window;
    struct ud_window *next;

    DL_FOREACH_SAFE (loan->windows, window, next) {
        if (window->needed_until > position)
            continue;

        DL_DELETE(loan->windows, window);
        if (ud_use_is_over(&window->use)) {
            free_window(loans, window);
        } else {
            DL_APPEND(loans->draining, window);
            loan->draining_count++;
        }
    }
}

bool ud_loans_recall(struct ud_loans *loans, struct link_loan *loan)
{
    ud_loans_acknowledge(loans, loan, SIZE_MAX);
    loan->is_recalled = true;
    if (loan->draining_count > 0)
        return false;

    free_loan(loans, loan);
    return true;
}

static void finish_draining(struct ud_loans *loans, struct ud_window *window)
{
    struct link_host *host = loans->common->host;
    struct link_loan *loan = window->loan;

    DL_DELETE(loans->draining, window);
    free_window(loans, window);

    if (--loan->draining_count == 0 && loan->is_recalled) {
        host->returned(host, loan->owner);
        free_loan(loans, loan);
    }
}

void ud_loans_sweep(struct ud_loans *loans)
{
    struct ud_window *window;
    struct ud_window *next;

    DL_FOREACH_SAFE (loans->draining, window, next)
        if (ud_use_is_over(&window->use))
            finish_draining(loans, window);
}

static void close_windows_on(struct ud_loans *loans, struct link_loan *loan,
                             const struct ud_device *device)
{
    struct ud_window *window;
    struct ud_window *next;

    DL_FOREACH_SAFE (loan->windows, window, next) {
        if (window->device == device) {
            DL_DELETE(loan->windows, window);
            free_window(loans, window);
        }
    }
}

void ud_loans_leave(struct ud_loans *loans, const struct ud_device *device)
{
    struct link_loan *loan;
    struct ud_window *window;
    struct ud_window *next;

    DL_FOREACH (loans->all, loan)
        close_windows_on(loans, loan, device);
    DL_FOREACH_SAFE (loans->draining, window, next)
        if (window->device == device)
            finish_draining(loans, window);
    ud_regions_leave(&loans->regions, device);
}

void ud_loans_disown(struct ud_loans *loans)
{
    struct link_loan *loan;

    DL_FOREACH (loans->all, loan)
        loan->is_recalled = false;
}
