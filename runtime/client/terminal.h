/* Our own terminal, while --pty lends it to a rank: its keys go through as they are typed, and its
 * size follows the window's. */
#ifndef RUNTIME_CLIENT_TERMINAL_H
#define RUNTIME_CLIENT_TERMINAL_H

#include <stdbool.h>
#include <termios.h>

#include <ev.h>

#include "runtime/messages/stdio.h"

/* All zeros is a terminal that is not lent. */
struct terminal {
    struct ev_loop *loop;
    struct channel *channel;
    int host;
    bool screen; /* the rank's output is shown on it too */
    ev_signal resized;
    ev_timer foreground_check;

    bool raw;
    struct termios usual;
};

/* Fills in what the ranks' terminals should be like. `printed` says that output is not only filed.
 */
void terminal_describe(struct stdio_settings *settings, bool printed);

/* Lends it to the rank on that host, until terminal_restore(). */
void terminal_lend(struct terminal *terminal, struct ev_loop *loop,
                   const struct stdio_settings *settings, struct channel *channel, int host);
void terminal_restore(struct terminal *terminal);

#endif
