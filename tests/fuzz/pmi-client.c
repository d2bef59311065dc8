/* Any bytes as a launcher's replies to liboob's PMI-1 client. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "oob/pmi/client.h"
#include "tests/fuzz/fuzz.h"

/* So that both directions fit in the socket, with nobody reading. */
#define INPUT_BYTES_MAX 4096

static void check_word(char *word, size_t most)
{
    check(!word || (strlen(word) < most && !strpbrk(word, " \n")));
    free(word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pmi_client client;
    char number[16];
    int ends[2];

    if (size > INPUT_BYTES_MAX)
        return -1;
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    check(write(ends[1], data, size) == (ssize_t)size && shutdown(ends[1], SHUT_WR) == 0);
    snprintf(number, sizeof number, "%d", ends[0]);
    setenv("PMI_FD", number, 1);
    setenv("PMI_RANK", "0", 1);
    setenv("PMI_SIZE", "2", 1);

    if (pmi_client_open(&client)) {
        check_word(pmi_client_get(&client, "oob-key"), size);
        pmi_client_publish(&client, "name", "word");
        check_word(pmi_client_fetch(&client, "name"), size);
        pmi_client_finish(&client);
    }
    close(ends[0]);
    close(ends[1]);
    return 0;
}
