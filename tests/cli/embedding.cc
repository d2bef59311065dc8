// oob.h as a strict C++ program uses it.
#include <oob.h>

static_assert(OOB_PEER_NONE < OOB_URGENT_MAX && OOB_PIECES_MAX < OOB_MESSAGE_MAX,
              "the constants need no cast");

int main()
{
    static const char key[OOB_KEY_MIN] = "no secret";
    std::unique_ptr<oob_config> config(oob_config_new());
    oob_endpoint *opened = nullptr;
    oob_peer peer = OOB_PEER_NONE;

    if (oob_config_set_key(config.get(), key, sizeof key, nullptr) != OOB_OK ||
        oob_open(config.get(), &opened, nullptr) != OOB_OK)
        return 1;
    std::unique_ptr<oob_endpoint> near(opened);
    if (oob_open(config.get(), &opened, nullptr) != OOB_OK)
        return 1;
    std::unique_ptr<oob_endpoint> far(opened);

    oob_connect(near.get(), oob_address(far.get()), &peer, nullptr);
    oob_wait(far.get(), -1);
    std::unique_ptr<oob_event> event(oob_next_event(far.get()));

    oob_event_kind kind = OOB_EVENT_CONNECTED;
    enum oob_event_type same = kind;
    return oob_event_type(event.get()) != same;
}
