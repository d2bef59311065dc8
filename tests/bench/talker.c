/* Writes as many MiB as its argument says, in lines of 128 bytes and at next to no cost. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define LINE_BYTES 128

int main(int argc, char **argv)
{
    static char mebibyte[1 << 20];

    if (argc != 2)
        errx(EXIT_FAILURE, "usage: talker MEBIBYTES");

    for (size_t i = 0; i < sizeof mebibyte; i++)
        mebibyte[i] = (i + 1) % LINE_BYTES ? 'x' : '\n';
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        fwrite(mebibyte, sizeof mebibyte, 1, stdout);

    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
