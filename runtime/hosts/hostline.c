#include "runtime/hosts/hostline.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/hosts/local.h"
#include "runtime/hosts/ranges.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define BINDING_KEY "binding="
#define BINDING_LENGTH_MAX 8192
#define WORD_SHOWN_MAX 80 /* bytes of a faulty word that a report repeats */

struct entry {
    struct host_reader *reader;
    const char *word; /* the first, as written */
    struct host host; /* its name is the pattern */
    bool is_address;  /* IPv6 */
    bool expanded;    /* false while the line is only checked */
    uint32_t next;    /* the host after the one that it named last */
};

static char *position(const struct host_reader *reader)
{
    if (reader->line == 0)
        return memory_copy(reader->source);
    return memory_format("%s, line %" PRIu64, reader->source, reader->line);
}

static char *shorten(const char *word)
{
    return memory_format("%.*s%s", WORD_SHOWN_MAX, word,
                         strlen(word) > WORD_SHOWN_MAX ? "..." : "");
}

bool hostline_refuse(struct host_reader *reader, const char *word, const char *problem)
{
    char *where = position(reader);
    char *shown = shorten(word);

    *reader->error = help_report("host-list-invalid",
                                 HELP_ARGS("where", where, "word", shown, "problem", problem));
    free(shown);
    free(where);
    return false;
}

static bool refuse_size(const struct entry *entry, uint32_t limit, const char *things)
{
    char *where = position(entry->reader);
    char *shown = shorten(entry->word);

    *entry->reader->error =
        help_report("host-list-too-large", HELP_ARGS("where", where, "word", shown, "limit",
                                                     HELP_NUMBER(limit), "things", things));
    free(shown);
    free(where);
    return false;
}

/* ---- The details of an entry. These return what is wrong, or NULL. ---- */

static const char *set_slots(struct host *host, const char *value)
{
    if (host->slots_given)
        return "This host's slots were given twice.";

    host->slots_given = true;
    return number_parse(value, &host->slots) ? NULL : "Slots are a whole number, as in node1:4.";
}

static const char *set_max_slots(struct host *host, const char *value)
{
    if (host->max_slots)
        return "This host's max_slots was given twice.";
    if (!number_parse(value, &host->max_slots) || host->max_slots == 0)
        return "max_slots is a whole number from 1 up.";
    return NULL;
}

static const char *set_port(struct host *host, const char *value)
{
    uint32_t port;

    if (host->port)
        return "This host's port was given twice.";
    if (!number_parse(value, &port) || port == 0 || port > UINT16_MAX)
        return "A port is a number from 1 to 65535.";

    host->port = (uint16_t)port;
    return NULL;
}

static const char *set_user(struct host *host, const char *value)
{
    if (host->user)
        return "This host's user was given twice.";
    if (!host_word_is_safe(value))
        return "A user is letters, digits, dots, dashes and underscores, with no dash in front.";

    host->user = memory_copy(value);
    return NULL;
}

static const char *set_binding(struct entry *entry, const char *value)
{
    if (entry->host.binding)
        return "This host's binding was given twice.";

    entry->host.binding = memory_copy(value);
    return entry->reader->check_binding ? entry->reader->check_binding(value) : NULL;
}

static const char *set_detail(struct entry *entry, const char *word)
{
    struct host *host = &entry->host;
    static const struct {
        const char *key;
        const char *(*set)(struct host *host, const char *value);
    } details[] = {
        {"slots=", set_slots},         {"count=", set_slots},         {"cpu=", set_slots},
        {"max_slots=", set_max_slots}, {"max-slots=", set_max_slots}, {"port=", set_port},
        {"user=", set_user},           {"username=", set_user},
    };

    if (!word[strspn(word, DIGITS)])
        return set_slots(host, word);
    if (strncasecmp(word, BINDING_KEY, strlen(BINDING_KEY)) == 0)
        return set_binding(entry, word + strlen(BINDING_KEY));
    entry->reader->saw_open_mpi |= strcasestr(word, "slots=") != NULL;

    for (size_t i = 0; i < sizeof details / sizeof *details; i++) {
        size_t length = strlen(details[i].key);

        if (strncasecmp(word, details[i].key, length) == 0)
            return details[i].set(host, word + length);
    }

    if (strchr(word, '='))
        return "A host can have slots=, max_slots=, user=, port= and binding=.";
    return "Only slots or KEY=VALUE can follow a name. Put a comma or a new line between hosts.";
}

/* With or without a zone, as in fe80::1%eth0. */
static bool is_ipv6_address(const char *text, size_t length)
{
    struct in6_addr address;
    char *copy = memory_check(strndup(text, length));

    copy[strcspn(copy, "%")] = '\0';

    bool valid = inet_pton(AF_INET6, copy, &address) == 1;

    free(copy);
    return valid;
}

/* Takes [USER@]NAME[:SLOTS] apart, in place. */
static const char *set_name(struct entry *entry, char *word)
{
    const char *problem = NULL;
    char *name = strchr(word, '@');

    if (name) {
        *name++ = '\0';
        problem = set_user(&entry->host, word);
    } else {
        name = word;
    }

    char *end = name + strcspn(name, "]");

    if (name[0] == '[' && *end && (end[1] == ':' || !end[1]) &&
        is_ipv6_address(name + 1, (size_t)(end - name - 1))) {
        entry->is_address = true;
        name++;
        *end++ = '\0';
    } else {
        entry->is_address = is_ipv6_address(name, strlen(name));
        end = name + strcspn(name, entry->is_address ? "" : ":");
    }

    if (*end && !problem)
        problem = set_slots(&entry->host, end + 1);
    *end = '\0';
    entry->host.name = name;
    return problem;
}

/* ---- From an entry to hosts ---- */

static bool merge_host(struct entry *entry, struct host *known)
{
    const struct host *host = &entry->host;

    if ((known->user && host->user && strcmp(known->user, host->user) != 0) ||
        (known->port && host->port && known->port != host->port) ||
        (known->binding && host->binding && strcmp(known->binding, host->binding) != 0))
        return hostline_refuse(entry->reader, entry->word,
                               "This host was named before with another user, port or binding.");

    if (!known->user)
        known->user = memory_copy(host->user);
    if (!known->binding)
        known->binding = memory_copy(host->binding);
    if (!known->port)
        known->port = host->port;

    /* A mention without a limit raises the other's by its slots, and does not lift it. */
    if (known->max_slots || host->max_slots) {
        uint32_t limit = (known->max_slots ? known->max_slots : known->slots) +
                         (host->max_slots ? host->max_slots : host->slots);

        known->max_slots = limit < RANKS_MAX ? limit : RANKS_MAX;
    }
    known->slots += host->slots;
    known->slots_given = true;
    known->slots_open = false;
    return true;
}

static void count_mention(struct entry *entry, uint32_t number)
{
    entry->next = number + 1;
    if (entry->reader->keeps_turns)
        hostlist_add_turn(entry->reader->list, number, entry->host.slots);
}

/* A range that is named again finds its hosts in order, and their names have been checked and
 * resolved. Only a name of this host may stand for another host under another login. */
static bool names_next(const struct entry *entry, const char *name)
{
    const struct hostlist *list = entry->reader->list;
    const struct host *next = entry->next < list->count ? &list->hosts[entry->next] : NULL;

    return next && entry->next > 0 && strcmp(next->name, name) == 0 &&
           !((next->user || next->port) && host_is_local(name));
}

static bool add_host(void *context, const char *name)
{
    struct entry *entry = context;
    struct hostlist *list = entry->reader->list;

    if (names_next(entry, name)) {
        struct host *known = &list->hosts[entry->next];

        count_mention(entry, entry->next);
        return merge_host(entry, known);
    }

    if (!host_word_is_safe(name) || (!entry->is_address && strchr(name, '%')))
        return hostline_refuse(entry->reader, entry->word,
                               "A name is ASCII letters, digits, dots, dashes and underscores, "
                               "with no dash or dot in front.");
    /* ssh would take it for an address; it is far more likely the slots of "node1,4". */
    if (!name[strspn(name, DIGITS)])
        return hostline_refuse(entry->reader, entry->word,
                               "A number is not a host's name. Slots are written as node1:4.");

    if (entry->reader->aliases)
        name = host_aliases_resolve(entry->reader->aliases, name, &entry->host);

    uint32_t number = hostlist_find(list, name);

    count_mention(entry, number == HOST_NONE ? list->count : number);
    if (number != HOST_NONE)
        return merge_host(entry, &list->hosts[number]);
    if (list->count == HOSTS_MAX)
        return refuse_size(entry, HOSTS_MAX, "hosts");

    struct host host = entry->host;

    host.name = (char *)name;
    hostlist_append(list, &host);
    return true;
}

static bool add_entry(struct entry *entry)
{
    struct host *host = &entry->host;
    const char *problem = NULL;
    uint32_t count = ranges_count(host->name, &problem);

    if (count == 0)
        return hostline_refuse(entry->reader, entry->word, problem);
    if (count > HOSTS_MAX)
        return refuse_size(entry, HOSTS_MAX, "hosts");

    if (!host->slots_given)
        host->slots = host->max_slots ? host->max_slots : 1;
    if (host->max_slots && host->max_slots < host->slots)
        return hostline_refuse(entry->reader, entry->word, "Its max_slots is below its slots.");
    if (host->max_slots > RANKS_MAX)
        host->max_slots = RANKS_MAX;

    entry->reader->slots += (uint64_t)count * (host->slots ? host->slots : 1);
    if (entry->reader->slots > RANKS_MAX)
        return refuse_size(entry, RANKS_MAX, "slots");

    return !entry->expanded || ranges_expand(host->name, add_host, entry);
}

static bool read_entry(struct host_reader *reader, char *text, bool expanded)
{
    char *rest;
    const char *word = strtok_r(text, " ", &rest);

    if (!word)
        return true;

    struct entry entry = {.reader = reader, .word = word, .expanded = expanded};
    char *name = memory_copy(word);
    const char *problem = set_name(&entry, name);

    while (!problem && (word = strtok_r(NULL, " ", &rest)))
        problem = set_detail(&entry, word);

    bool added = problem ? hostline_refuse(reader, word, problem) : add_entry(&entry);

    free(entry.host.user);
    free(entry.host.binding);
    free(name);
    return added;
}

/* ---- From a line to entries ---- */

/* Whether blanks that follow `kept` only pad a sign, as in "slots = 2", "a : 2" or "n[1, 2]". */
static bool is_padding(const char *kept, size_t length, const char *next, bool in_brackets)
{
    if (length == 0)
        return true;

    char last = kept[length - 1];

    if (in_brackets)
        return !isdigit((unsigned char)last) || !isdigit((unsigned char)*next);
    if (last == ':')
        return length < 2 || kept[length - 2] != ':'; /* "fd00:: 2" is an address and its slots */
    return last == '=' || *next == '=' || (next[0] == ':' && next[1] != ':');
}

/* Whether the comma at `next` is one of those in "binding=user:0,1". */
static bool continues_binding(const char *kept, size_t length, const char *next)
{
    static const char start[] = BINDING_KEY "user:";
    size_t word = length;

    while (word > 0 && length - word < BINDING_LENGTH_MAX && kept[word - 1] != ' ')
        word--;
    return isdigit((unsigned char)next[1]) && length - word >= strlen(start) &&
           strncasecmp(kept + word, start, strlen(start)) == 0;
}

/* Copies the entry at *line with single spaces between its words, and moves past its comma. */
static void cut_entry(const char **line, char *entry)
{
    const char *next = *line;
    size_t length = 0;
    bool in_brackets = false;

    while (*next && (*next != ',' || in_brackets || continues_binding(entry, length, next))) {
        size_t blanks = strspn(next, " \t\r\n\f\v");

        if (blanks == 0) {
            in_brackets = *next == '[' || (in_brackets && *next != ']');
            entry[length++] = *next++;
            continue;
        }
        next += blanks;
        if (!is_padding(entry, length, next, in_brackets))
            entry[length++] = ' ';
    }

    entry[length] = '\0';
    *line = *next ? next + 1 : next;
}

static bool read_entries(struct host_reader *reader, const char *line, bool expanded)
{
    char *entry = memory_new(strlen(line) + 1, 1);
    bool valid = true;

    while (valid && *line) {
        cut_entry(&line, entry);
        valid = read_entry(reader, entry, expanded);
    }

    free(entry);
    return valid;
}

bool hostline_check(struct host_reader *reader, const char *line)
{
    return read_entries(reader, line, false);
}

bool hostline_read(struct host_reader *reader, const char *line)
{
    struct host_reader checker = *reader;

    return hostline_check(&checker, line) && read_entries(reader, line, true);
}
