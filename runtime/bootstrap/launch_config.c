#include "runtime/bootstrap/launch_config.h"

#include <argz.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include "runtime/util/memory.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void add_all(struct strv *words, const char *const *items, size_t count)
{
    for (size_t index = 0; index < count; index++)
        strv_add(words, items[index]);
}

/* Other hosts run these paths from another folder. */
static char *absolute(const char *path)
{
    char *folder = path[0] != '/' && strchr(path, '/') ? get_current_dir_name() : NULL;
    char *result = folder ? memory_format("%s/%s", folder, path) : memory_copy(path);

    free(folder);
    return result;
}

static bool is_program(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

/* Daemons may have a bare PATH, so the root looks the remote shell up in its own. */
static char *locate(const char *program)
{
    char *path = memory_copy(strchr(program, '/') ? NULL : getenv("PATH"));
    char *found = NULL;

    for (char *rest = path; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        char *candidate = memory_format("%s/%s", folder[0] ? folder : ".", program);

        if (is_program(candidate))
            found = absolute(candidate);
        free(candidate);
    }
    free(path);
    return found ? found : absolute(program);
}

static char *daemon_beside_us(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *path = self ? memory_format("%s/oobd", dirname(self)) : memory_copy("oobd");

    free(self);
    return path;
}

/* Half the time goes to each of two tries, so that a dead host is reported in ssh's own words. */
static void use_ssh(struct launch_config *config)
{
    static const char *const options[] = {"-x", "-T", "-o", "BatchMode=yes", "-o"};
    int connect_timeout_s = (int)MIN(MAX(1, config->start_timeout_s / 2), INT_MAX);

    strv_take(&config->shell, locate("ssh"));
    add_all(&config->shell, options, COUNT(options));
    strv_take(&config->shell, memory_format("ConnectTimeout=%d", connect_timeout_s));
}

static bool use_command(struct launch_config *config, const char *command)
{
    wordexp_t split;

    /* A path with spaces needs no second layer of quotes. */
    if (strchr(command, '/') && is_program(command)) {
        strv_take(&config->shell, absolute(command));
        return true;
    }

    if (wordexp(command, &split, WRDE_NOCMD) == 0) {
        for (size_t index = 0; index < split.we_wordc; index++)
            strv_take(&config->shell,
                      index == 0 ? locate(split.we_wordv[0]) : memory_copy(split.we_wordv[index]));
        wordfree(&split);
    }
    if (config->shell.count == 0)
        help_show("rsh-unreadable", HELP_ARGS("command", command));
    return config->shell.count > 0;
}

/* A master connection would carry other jobs' logins, and take them along when this job ends. One
 * that the user has opened is still used. An option in --rsh comes first, and so wins. */
static void forbid_master(struct launch_config *config)
{
    const char *slash = strrchr(config->shell.items[0], '/');

    config->never_master = strcmp(slash ? slash + 1 : config->shell.items[0], "ssh") == 0;
    for (size_t index = 1; index < config->shell.count; index++)
        if (strcasestr(config->shell.items[index], "ControlMaster") ||
            strcmp(config->shell.items[index], "-M") == 0)
            config->never_master = false;

    if (config->never_master) {
        strv_add(&config->shell, "-o");
        strv_add(&config->shell, "ControlMaster=no");
    }
}

bool launch_config_make(struct launch_config *config, const struct node_settings *settings)
{
    *config = (struct launch_config){
        .launcher = settings->launcher,
        .window = settings->start_window,
        .start_timeout_s = settings->start_timeout_s,
        .peer_timeout_s = settings->peer_timeout_s,
        .daemon = settings->daemon_path ? absolute(settings->daemon_path) : daemon_beside_us(),
    };

    if (settings->launcher != NODE_SSH)
        return true;
    if (!settings->rsh)
        use_ssh(config);
    else if (!use_command(config, settings->rsh))
        return false;
    forbid_master(config);
    return true;
}

void launch_config_clear(struct launch_config *config)
{
    free(config->daemon);
    strv_clear(&config->shell);
    *config = (struct launch_config){0};
}

/* Paths need not be UTF-8, so they are the data: the daemon and then the shell, each with a NUL. */
struct tree_settings launch_config_encode(const struct launch_config *config)
{
    char *data = NULL;
    size_t size = 0;

    for (size_t index = 0; index <= config->shell.count; index++)
        if (argz_add(&data, &size, index == 0 ? config->daemon : config->shell.items[index - 1]))
            memory_exhausted();

    json_t *head =
        json_pack("{si si sf sf sb}", "launcher", config->launcher, "window", config->window,
                  "start_timeout_s", config->start_timeout_s, "peer_timeout_s",
                  config->peer_timeout_s, "never_master", config->never_master);

    return (struct tree_settings){memory_check(head), data, size};
}

bool launch_config_decode(struct launch_config *config, const struct tree_settings *settings)
{
    const char *data = settings->data;
    int launcher;

    if (json_unpack(settings->head, "{si si sf sf}", "launcher", &launcher, "window",
                    &config->window, "start_timeout_s", &config->start_timeout_s, "peer_timeout_s",
                    &config->peer_timeout_s) != 0 ||
        settings->size == 0 || data[settings->size - 1] != '\0')
        return false;

    config->launcher = launcher;
    config->never_master = json_is_true(json_object_get(settings->head, "never_master"));
    config->daemon = memory_copy(data);
    for (const char *word = data; (word = argz_next(data, settings->size, word));)
        strv_add(&config->shell, word);

    /* This host may keep the remote shell in another folder than the root does. */
    char **program = config->shell.items;

    if (program && strchr(*program, '/') && !is_program(*program)) {
        const char *name = strrchr(*program, '/') + 1;

        memmove(*program, name, strlen(name) + 1);
    }
    return config->launcher != NODE_SSH || program;
}

/* Quoted so that the Bourne and C families of login shells read it alike. */
static char *shell_command(const char *daemon)
{
    char *command = NULL;
    size_t size = 0;
    FILE *stream = memory_check(open_memstream(&command, &size));

    (void)fputs("exec '", stream);
    for (const char *letter = daemon; *letter; letter++)
        (void)fprintf(stream, strchr("'!\\", *letter) ? "'\\%c'" : "%c", *letter);
    (void)fputc('\'', stream);
    memory_close(stream);
    return command;
}

struct strv launch_config_command(const struct launch_config *config, const struct tree_host *host,
                                  bool remote)
{
    struct strv command = {0};

    if (!remote) {
        strv_add(&command, config->daemon);
        return command;
    }

    add_all(&command, (const char *const *)config->shell.items, config->shell.count);
    if (host->port) {
        strv_add(&command, "-p");
        strv_take(&command, memory_format("%d", host->port));
    }
    if (host->user) {
        strv_add(&command, "-l");
        strv_add(&command, host->user);
    }
    strv_add(&command, host->name);
    strv_take(&command, shell_command(config->daemon));
    return command;
}
