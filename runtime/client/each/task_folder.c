#include "runtime/client/each/task_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/client/output_files.h"
#include "runtime/util/memory.h"

#define NAME_BYTES_MAX 180 /* with a digest and two numbers after it, still a file's name */

/* Names the run that took the folder last. It is on the disk, so that memory stays flat. */
#define MARK_NAME ".run"

static char *name_folder(const char *parent, const char *input)
{
    char *path;
    size_t size;
    FILE *stream = memory_check(open_memstream(&path, &size));
    fprintf(stream, "%s/%s", parent, *input ? "" : "%");

    const char *next = input;
    for (int length = 0; *next && length < NAME_BYTES_MAX; next++) {
        bool special = *next == '/' || *next == '%' || (*next == '.' && next == input);
        length += fprintf(stream, special ? "%%%02X" : "%c", *next);
    }

    if (*next) {
        unsigned char digest[crypto_generichash_BYTES_MIN];
        char hex[2 * sizeof digest + 1];
        crypto_generichash(digest, sizeof digest, (const unsigned char *)input, strlen(input), NULL,
                           0);
        fprintf(stream, "%%-%s", sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
    }
    memory_close(stream);
    return path;
}

/* Whether the run has it for the first time. A folder that cannot be used is reported when the
 * task's own files are made. */
static bool take(const char *folder, uint64_t run)
{
    char *path = memory_format("%s/" MARK_NAME, folder);
    char *own = memory_format("%016" PRIx64 "\n", run);
    char found[sizeof "0123456789abcdef\n"] = "";
    if (access(folder, F_OK) < 0)
        help_report_free(output_files_prepare(path, false));

    int mark = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    bool taken = read(mark, found, sizeof found - 1) > 0 && strcmp(found, own) == 0;
    if (mark >= 0) {
        taken = taken || pwrite(mark, own, strlen(own), 0) < 0;
        close(mark);
    }
    free(own);
    free(path);
    return !taken;
}

char *task_folder_claim(const char *parent, const struct task_command *command, uint64_t run,
                        bool spare_results)
{
    char *first = name_folder(parent, command->input);
    if (!spare_results && take(first, run))
        return first;

    char *folder = memory_format("%s%%-%" PRIu64, first, command->number);
    for (unsigned again = 2; spare_results && access(folder, F_OK) == 0; again++) {
        free(folder);
        folder = memory_format("%s%%-%" PRIu64 "-%u", first, command->number, again);
    }
    free(first);
    return folder;
}
