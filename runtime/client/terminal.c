#include "runtime/client/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/util/memory.h"

/* A shell gives no sign when it brings a running job to the foreground. */
#define FOREGROUND_CHECK_S 0.2

#define PLAIN_ROWS 24
#define PLAIN_COLUMNS 80

static struct winsize measure(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        struct winsize size;
        if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
            return size;
    }
    return (struct winsize){.ws_row = PLAIN_ROWS, .ws_col = PLAIN_COLUMNS};
}

void terminal_describe(struct stdio_settings *settings, bool printed)
{
    bool screen = printed && isatty(STDOUT_FILENO);
    struct winsize size = measure();

    settings->line_buffered |= screen;
    settings->pty_echoes = settings->pty && isatty(STDIN_FILENO);
    settings->pty_returns = settings->pty_echoes && screen;
    settings->rows = size.ws_row;
    settings->columns = size.ws_col;
}

static void send_size(const struct terminal *terminal)
{
    struct winsize size = measure();
    json_t *head = json_pack("{si si}", "rows", size.ws_row, "columns", size.ws_col);
    channel_send(terminal->channel, terminal->host,
                 &(struct message){.kind = MESSAGE_RESIZE, .head = memory_check(head)});
}

static void on_resized(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    send_size(watcher->data);
}

/* Only a controlling terminal has a background. */
static bool is_in_foreground(void)
{
    pid_t group = tcgetpgrp(STDIN_FILENO);
    return group < 0 || group == getpgrp();
}

/* A shell puts its own modes back when we are stopped, so they are looked at again and again. */
static void make_raw(struct terminal *terminal)
{
    struct termios modes;
    if (!is_in_foreground() || tcgetattr(STDIN_FILENO, &modes) < 0 ||
        (terminal->raw && !(modes.c_lflag & ICANON)))
        return;

    terminal->usual = modes;
    cfmakeraw(&modes);
    if (!terminal->screen)
        modes.c_oflag = terminal->usual.c_oflag;
    terminal->raw = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
    send_size(terminal);
}

static void on_foreground_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    make_raw(timer->data);
}

void terminal_lend(struct terminal *terminal, struct ev_loop *loop,
                   const struct stdio_settings *settings, struct channel *channel, int host)
{
    *terminal = (struct terminal){
        .loop = loop, .channel = channel, .host = host, .screen = settings->pty_returns};
    ev_signal_init(&terminal->resized, on_resized, SIGWINCH);
    ev_timer_init(&terminal->foreground_check, on_foreground_check, 0, FOREGROUND_CHECK_S);
    terminal->resized.data = terminal;
    terminal->foreground_check.data = terminal;

    ev_signal_start(loop, &terminal->resized);
    if (settings->pty_echoes) {
        make_raw(terminal);
        ev_timer_again(loop, &terminal->foreground_check);
    }
}

void terminal_restore(struct terminal *terminal)
{
    if (!terminal->loop)
        return;

    ev_signal_stop(terminal->loop, &terminal->resized);
    ev_timer_stop(terminal->loop, &terminal->foreground_check);
    if (terminal->raw && is_in_foreground())
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &terminal->usual);
    *terminal = (struct terminal){0};
}
