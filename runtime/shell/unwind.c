#include "runtime/shell/unwind.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include <elfutils/libdwfl.h>
#include <uthash.h>

#include "help/help.h"
#include "runtime/util/memory.h"

#define LIBDW "libdw.so.1"
#define LIBSTDCXX "libstdc++.so.6"

#define CALLS(DO)           \
    DO(begin)               \
    DO(end)                 \
    DO(linux_proc_report)   \
    DO(report_end)          \
    DO(linux_proc_attach)   \
    DO(linux_proc_find_elf) \
    DO(getthread_frames)    \
    DO(frame_pc)            \
    DO(addrmodule)          \
    DO(module_info)         \
    DO(module_addrname)

/* libdw's callbacks take no context. */
static struct {
#define DECLARE(name) __typeof__(dwfl_##name) *(name);
    CALLS(DECLARE)
    pid_t process; /* that is being read */
} dwfl;

static const char *const system_files[] = {"libc.so*", "libc-*",   "libpthread*", "libm.so*",
                                           "ld-*",     "[[]vdso*", "libstdc++.*", "libgomp*"};

/* Ranks mostly run the same code, and finding a name means reading a whole symbol table. */
struct place {
    char *key;
    struct frame frame;
    UT_hash_handle hh;
};

struct unwinder {
    void *libdw;
    void *libstdcxx; /* from the first name of C++ on */
    struct place *places;
};

struct walk {
    struct unwinder *unwinder;
    Dwfl *session;
    struct frame *frames;
    size_t count;
};

/* ---- Names ---- */

/* For free(). NULL if it is not a name of C++. */
static char *demangle(struct unwinder *unwinder, const char *name)
{
    char *(*call)(const char *name, char *buffer, size_t *size, int *status);

    if (strncmp(name, "_Z", 2) != 0)
        return NULL;
    if (!unwinder->libstdcxx)
        unwinder->libstdcxx = dlopen(LIBSTDCXX, RTLD_LAZY);
    if (!unwinder->libstdcxx)
        return NULL;

    call = (__typeof__(call))dlsym(unwinder->libstdcxx, "__cxa_demangle");
    return call ? call(name, NULL, NULL, NULL) : NULL;
}

/* The place of a running function changes all the time, and would make every rank look different.
 */
static struct frame name_place(struct unwinder *unwinder, Dwfl_Module *module, const char *file,
                               Dwarf_Addr address, Dwarf_Addr offset, bool running)
{
    const char *name = module ? dwfl.module_addrname(module, address) : NULL;
    struct frame frame = {.named = name != NULL};
    char *text = name ? demangle(unwinder, name) : NULL;

    if (name && !text)
        text = memory_format("%.*s", (int)strcspn(name, "@"), name);
    else if (!name && (running || !module))
        text = memory_format("?? in %s", file);
    else if (!name)
        text = memory_format("%s+%#llx", file, (unsigned long long)offset);

    for (size_t index = 0; index < sizeof system_files / sizeof *system_files; index++)
        frame.in_system |= fnmatch(system_files[index], file, 0) == 0;
    frame.text = memory_check(help_escape(text, strlen(text)));
    free(text);
    return frame;
}

static struct frame describe(const struct walk *walk, Dwarf_Addr address, bool running)
{
    Dwfl_Module *module = dwfl.addrmodule(walk->session, address);
    Dwarf_Addr start = address;
    const char *path =
        module ? dwfl.module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) : "no file";
    char *key = memory_format("%d %llx %s", running, (unsigned long long)(address - start), path);
    struct place *place;

    HASH_FIND_STR(walk->unwinder->places, key, place);
    if (place) {
        free(key);
        return place->frame;
    }

    /* libdw puts the process id in the vDSO's name. */
    place = memory_new(1, sizeof *place);
    place->key = key;
    place->frame = name_place(walk->unwinder, module, path[0] == '[' ? "[vdso]" : basename(path),
                              address, address - start, running);
    HASH_ADD_KEYPTR(hh, walk->unwinder->places, key, strlen(key), place);
    memory_check(place->hh.tbl);
    return place->frame;
}

/* ---- Walking ---- */

/* A rank in a container has files of its own. */
static int find_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                    char **file, Elf **elf)
{
    char *path = name[0] == '/' ? memory_format("/proc/%d/root%s", (int)dwfl.process, name)
                                : memory_copy(name);
    int descriptor = dwfl.linux_proc_find_elf(module, user, path, base, file, elf);

    free(path);
    return descriptor;
}

/* The usual search is slow, and may ask a server while the ranks stand still. */
static int find_no_debuginfo(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

/* A return address lies just past its call, which may be the last thing in a function. */
static int on_frame(Dwfl_Frame *state, void *context)
{
    struct walk *walk = context;
    Dwarf_Addr address;
    bool running;

    if (!dwfl.frame_pc(state, &address, &running))
        return DWARF_CB_ABORT;

    walk->frames[walk->count++] = describe(walk, address - !running, running);
    return walk->count < UNWIND_FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

size_t unwinder_read(struct unwinder *unwinder, pid_t process,
                     struct frame frames[UNWIND_FRAMES_MAX])
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debuginfo};
    struct walk walk = {unwinder, memory_check(dwfl.begin(&callbacks)), frames, 0};

    dwfl.process = process;
    if (dwfl.linux_proc_report(walk.session, process) == 0 &&
        dwfl.report_end(walk.session, NULL, NULL) == 0 &&
        dwfl.linux_proc_attach(walk.session, process, true) == 0)
        dwfl.getthread_frames(walk.session, process, on_frame, &walk);
    dwfl.end(walk.session);
    return walk.count;
}

/* ---- Beginning and end ---- */

struct unwinder *unwinder_new(char **why)
{
    void *libdw = dlopen(LIBDW, RTLD_LAZY);

#define FIND(name) &&(dwfl.name = (__typeof__(dwfl.name))dlsym(libdw, "dwfl_" #name))
    if (!(libdw CALLS(FIND))) {
        *why = memory_format("install elfutils' libdw on its host: %s", dlerror());
        return NULL;
    }

    struct unwinder *unwinder = memory_new(1, sizeof *unwinder);

    unwinder->libdw = libdw;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    struct place *place = unwinder->places;

    HASH_CLEAR(hh, unwinder->places);
    while (place) {
        struct place *next = place->hh.next;

        free((char *)place->frame.text);
        free(place->key);
        free(place);
        place = next;
    }
    if (unwinder->libstdcxx)
        (void)dlclose(unwinder->libstdcxx);
    (void)dlclose(unwinder->libdw);
    free(unwinder);
}
