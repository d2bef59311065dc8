/* The fabric as a whole: its devices, its lock, breaches and injected failures. */
#include "tests/support/fake-verbs/objects.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define ADDRESSES_PER_DEVICE 10
#define ALIGNMENT 64

#define DEFAULT_SETTINGS                                                             \
    {                                                                                \
        .memlock_limit = SIZE_MAX, .fork_status = IBV_FORK_UNNEEDED, .error = ENOMEM \
    }

struct fake_world fake_world = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_changed = PTHREAD_COND_INITIALIZER};
struct fake_settings fake_settings = DEFAULT_SETTINGS;
struct fake_counts fake_counts;

#define INFINIBAND IBV_TRANSPORT_IB, IBV_LINK_LAYER_INFINIBAND
#define ROCE IBV_TRANSPORT_IB, IBV_LINK_LAYER_ETHERNET
#define EFA IBV_TRANSPORT_UNSPECIFIED, IBV_LINK_LAYER_UNSPECIFIED

static const struct fake_profile profiles[] = {
    {"mlx5", INFINIBAND, 30, 956, 32768, 1, 1 << 30, .has_sqe_state = true,
     .has_heap_queues = true},
    {"mlx5-roce", ROCE, 30, 956, 32768, 1, 1 << 30, .has_sqe_state = true, .has_heap_queues = true},
    {"efa", EFA, 2, 32, 4096, 1, 1024, .reset = FAKE_RESET_CORRUPTS},
    {"efa-old", EFA, 2, 32, 4096, 1, 1024, .reset = FAKE_RESET_CORRUPTS, .refuses_channels = true},
    {"irdma", ROCE, 13, 101, 4063, 1, 65536, .reset = FAKE_RESET_IGNORED},
    {"bnxt_re", ROCE, 6, 96, 65535, 1, 65536, .cuts_source = true},
    {"mana", ROCE, 30, 0, 4096, 1, 1024, .refuses_datagrams = true},

    {"infiniband", INFINIBAND, 30, 220, 32768, 1, 1 << 20, .has_sqe_state = true},
    {"roce", ROCE, 32, 512, 16384, 1, .handles = 32767},
    {"iwarp", IBV_TRANSPORT_IWARP, IBV_LINK_LAYER_ETHERNET, 4, 0, 4096, 1, .handles = 0},
    {"narrow", INFINIBAND, 1, 0, 128, 1, 4, .has_sqe_state = true},
    {"boastful", ROCE, 2, 0, 64, 64, .handles = 1024},
};

int fake_lock(void)
{
    return pthread_mutex_lock(&fake_world.lock);
}

void fake_unlock(const int *guard)
{
    (void)guard;
    pthread_mutex_unlock(&fake_world.lock);
}

void fake_breach(const char *verb, const char *rule)
{
    fprintf(stderr, "fake verbs: %s: %s\n", verb, rule);
    abort();
}

int fake_refusal(const char *verb, const struct ibv_context *context)
{
    bool is_chosen = ++fake_counts.calls == fake_settings.failing_call ||
                     (fake_settings.failing_verb && strcmp(verb, fake_settings.failing_verb) == 0);

    if (context && fake_context_of(context)->is_dead)
        return errno = EIO;
    if (is_chosen)
        return errno = fake_settings.error;
    return 0;
}

int fake_destroyed(const struct ibv_context *context)
{
    return fake_device_of(context)->is_unplugged ? EIO : 0;
}

void *fake_refuse(int error)
{
    errno = error;
    return NULL;
}

void *fake_allocate(size_t size)
{
    void *memory = memalign(ALIGNMENT, size + 1);

    FAKE_RULE(memory, "the fake is out of memory");
    return memset(memory, 0, size);
}

int fake_event_fd(void)
{
    int fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);

    FAKE_RULE(fd >= 0, "the fake is out of descriptors");
    return fd;
}

void fake_signal(int fd)
{
    eventfd_write(fd, 1);
}

bool fake_take_signal(int fd)
{
    eventfd_t value;

    FAKE_RULE(fcntl(fd, F_GETFL) & O_NONBLOCK, "reading events must not block");
    return eventfd_read(fd, &value) == 0;
}

struct fake_profile fake_profile(const char *name)
{
    for (size_t i = 0; i < sizeof(profiles) / sizeof(profiles[0]); i++)
        if (strcmp(profiles[i].name, name) == 0)
            return profiles[i];
    fake_breach(name, "no such profile");
}

struct fake_gid fake_gid(const char *address, enum ibv_gid_type type)
{
    struct fake_gid gid = {.type = type};

    FAKE_RULE(inet_pton(AF_INET6, address, gid.value.raw) == 1, "a GID is written as IPv6");
    return gid;
}

static void set_up_port(struct fake_port *port, const struct fake_profile *profile, uint16_t number)
{
    *port = (struct fake_port){
        .state = IBV_PORT_ACTIVE, .mtu = IBV_MTU_4096, .keys = {0xffff}, .width = 1};

    size_t count = 0;
    if (profile->link_layer == IBV_LINK_LAYER_ETHERNET) {
        port->gids[count++] = fake_gid("fe80::", IBV_GID_TYPE_ROCE_V1);
        port->gids[count++] = fake_gid("fe80::", IBV_GID_TYPE_ROCE_V2);
        port->gids[count++] = fake_gid("::ffff:192.0.2.0", IBV_GID_TYPE_ROCE_V1);
        port->gids[count++] = fake_gid("::ffff:192.0.2.0", IBV_GID_TYPE_ROCE_V2);
    } else {
        port->gids[count++] = fake_gid("fe80::", IBV_GID_TYPE_IB);
    }
    for (size_t i = 0; i < count; i++) {
        port->gids[i].value.raw[sizeof(union ibv_gid) - 2] += number >> 8;
        port->gids[i].value.raw[sizeof(union ibv_gid) - 1] = (uint8_t)number;
    }

    if (profile->link_layer == IBV_LINK_LAYER_INFINIBAND)
        port->lid = number;
}

struct fake_device *fake_add_device(struct fake_profile profile)
{
    FAKE_LOCKED;
    struct fake_device *device = fake_allocate(sizeof(*device));
    struct fake_device *other;
    int index;

    LL_COUNT(fake_world.devices, other, index);
    snprintf(device->verbs.name, sizeof(device->verbs.name), "fake%d", index);
    strcpy(device->verbs.ibdev_path, "/nonexistent");
    device->verbs.transport_type = profile.transport;
    device->profile = profile;
    device->port_count = 1;
    for (int i = 0; i < FAKE_PORTS_MAX; i++)
        set_up_port(&device->ports[i], &profile, (uint16_t)(index * ADDRESSES_PER_DEVICE + i + 1));

    LL_APPEND(fake_world.devices, device);
    return device;
}

struct fake_port *fake_find_gid(const union ibv_gid *gid, int type, struct fake_device **device)
{
    LL_FOREACH (fake_world.devices, *device) {
        for (int i = 0; i < (*device)->port_count && !(*device)->is_removed; i++) {
            struct fake_port *port = &(*device)->ports[i];

            for (const struct fake_gid *own = port->gids; own < port->gids + FAKE_GIDS_MAX; own++)
                if (memcmp(own->value.raw, gid->raw, sizeof(gid->raw)) == 0 &&
                    (type < 0 || type == (int)own->type))
                    return port;
        }
    }
    return NULL;
}

void fake_stall_absent_neighbours(bool stalls)
{
    FAKE_LOCKED;

    fake_world.stalls = stalls;
    pthread_cond_broadcast(&fake_world.has_changed);
}

void fake_reset(void)
{
    struct fake_device *device;
    struct fake_device *next;

    fake_stall_absent_neighbours(false);

    FAKE_LOCKED;
    fake_check_devices_closed();
    fake_check_cm_closed();

    LL_FOREACH_SAFE (fake_world.devices, device, next)
        free(device);
    fake_world.devices = NULL;
    fake_settings = (struct fake_settings)DEFAULT_SETTINGS;
    fake_counts = (struct fake_counts){0};
}
