#include "runtime/bootstrap/recipe.h"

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

#include "runtime/bootstrap/ticket.h"
#include "runtime/hosts/fold.h"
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
static void use_ssh(struct recipe *recipe)
{
    static const char *const options[] = {"-x", "-T", "-o", "BatchMode=yes", "-o"};
    int connect_timeout_s = (int)MIN(MAX(1, recipe->start_timeout_s / 2), INT_MAX);

    strv_take(&recipe->shell, locate("ssh"));
    add_all(&recipe->shell, options, COUNT(options));
    strv_take(&recipe->shell, memory_format("ConnectTimeout=%d", connect_timeout_s));
}

static bool use_command(struct recipe *recipe, const char *command)
{
    wordexp_t split;

    /* A path with spaces needs no second layer of quotes. */
    if (strchr(command, '/') && is_program(command)) {
        strv_take(&recipe->shell, absolute(command));
        return true;
    }

    if (wordexp(command, &split, WRDE_NOCMD) == 0) {
        for (size_t index = 0; index < split.we_wordc; index++)
            strv_take(&recipe->shell,
                      index == 0 ? locate(split.we_wordv[0]) : memory_copy(split.we_wordv[index]));
        wordfree(&split);
    }
    if (recipe->shell.count == 0)
        help_show("rsh-unreadable", HELP_ARGS("command", command));
    return recipe->shell.count > 0;
}

bool recipe_make(struct recipe *recipe, const struct node_settings *settings)
{
    *recipe = (struct recipe){
        .launcher = settings->launcher,
        .window = settings->start_window,
        .start_timeout_s = settings->start_timeout_s,
        .peer_timeout_s = settings->peer_timeout_s,
        .daemon = settings->daemon_path ? absolute(settings->daemon_path) : daemon_beside_us(),
    };

    if (settings->launcher != NODE_SSH)
        return true;
    if (settings->rsh)
        return use_command(recipe, settings->rsh);
    use_ssh(recipe);
    return true;
}

void recipe_clear(struct recipe *recipe)
{
    free(recipe->daemon);
    strv_clear(&recipe->shell);
    *recipe = (struct recipe){0};
}

/* Paths need not be UTF-8, so they are the data: the daemon and then the shell, each with a NUL. */
struct tree_settings recipe_encode(const struct recipe *recipe)
{
    char *data = NULL;
    size_t size = 0;

    for (size_t index = 0; index <= recipe->shell.count; index++)
        if (argz_add(&data, &size, index == 0 ? recipe->daemon : recipe->shell.items[index - 1]))
            memory_exhausted();

    json_t *head = json_pack("{si si sf sf}", "launcher", recipe->launcher, "window",
                             recipe->window, "start_timeout_s", recipe->start_timeout_s,
                             "peer_timeout_s", recipe->peer_timeout_s);

    return (struct tree_settings){memory_check(head), data, size};
}

bool recipe_decode(struct recipe *recipe, const struct tree_settings *settings)
{
    const char *data = settings->data;
    int launcher;

    if (json_unpack(settings->head, "{si si sf sf}", "launcher", &launcher, "window",
                    &recipe->window, "start_timeout_s", &recipe->start_timeout_s, "peer_timeout_s",
                    &recipe->peer_timeout_s) != 0 ||
        settings->size == 0 || data[settings->size - 1] != '\0')
        return false;

    recipe->launcher = launcher;
    recipe->daemon = memory_copy(data);
    for (const char *word = data; (word = argz_next(data, settings->size, word));)
        strv_add(&recipe->shell, word);

    /* This host may keep the remote shell in another folder than the root does. */
    char **program = recipe->shell.items;

    if (program && strchr(*program, '/') && !is_program(*program)) {
        const char *name = strrchr(*program, '/') + 1;

        memmove(*program, name, strlen(name) + 1);
    }
    return recipe->launcher != NODE_SSH || program;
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

struct strv recipe_command(const struct recipe *recipe, const struct tree_host *host, bool remote)
{
    struct strv command = {0};

    if (!remote) {
        strv_add(&command, recipe->daemon);
        return command;
    }

    add_all(&command, (const char *const *)recipe->shell.items, recipe->shell.count);
    if (host->port) {
        strv_add(&command, "-p");
        strv_take(&command, memory_format("%d", host->port));
    }
    if (host->user) {
        strv_add(&command, "-l");
        strv_add(&command, host->user);
    }
    strv_add(&command, host->name);
    strv_take(&command, shell_command(recipe->daemon));
    return command;
}

/* The daemon needs all that the allocation holds on its host, for its ranks, and must not wait for
 * other steps. Nor may the user's defaults for srun reshape its input and output. */
struct strv recipe_slurm_command(const struct recipe *recipe, const struct strv *hosts)
{
    static const char *const fixed[] = {"srun",           "--job-name=oobd", "--ntasks-per-node=1",
                                        "--input=all",    "--output=all",    "--error=all",
                                        "--wait=0",       "--export=ALL",    "--kill-on-bad-exit=0",
                                        "--overlap",      "--whole",         "--mpi=none",
                                        "--cpu-bind=none"};
    struct strv command = {0};
    char *list = fold_names((const char *const *)hosts->items, hosts->count);

    add_all(&command, fixed, COUNT(fixed));
    strv_take(&command, memory_format("--nodes=%zu", hosts->count));
    strv_take(&command, memory_format("--ntasks=%zu", hosts->count));
    strv_take(&command, memory_format("--nodelist=%s", list));
    strv_add(&command, "/bin/sh");
    strv_add(&command, "-c");
    strv_add(&command, note_slurm_script);
    strv_add(&command, recipe->daemon);
    free(list);
    return command;
}
