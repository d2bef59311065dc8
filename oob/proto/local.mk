libcore_la_SOURCES += \
	oob/proto/admit.c \
	oob/proto/aes.h \
	oob/proto/bytes.h \
	oob/proto/cipher.c \
	oob/proto/closed.c \
	oob/proto/closed.h \
	oob/proto/congestion.c \
	oob/proto/congestion.h \
	oob/proto/connection.c \
	oob/proto/connection.h \
	oob/proto/credit.c \
	oob/proto/credit.h \
	oob/proto/flight.c \
	oob/proto/flight.h \
	oob/proto/inbox.c \
	oob/proto/inbox.h \
	oob/proto/opening.c \
	oob/proto/opening.h \
	oob/proto/outbox.c \
	oob/proto/outbox.h \
	oob/proto/protocol.h \
	oob/proto/ranges.c \
	oob/proto/ranges.h \
	oob/proto/receive.c \
	oob/proto/rtt.c \
	oob/proto/rtt.h \
	oob/proto/seal.c \
	oob/proto/seal.h \
	oob/proto/buffer_pool.c \
	oob/proto/buffer_pool.h \
	oob/proto/time.h \
	oob/proto/timers.c \
	oob/proto/transmit.c \
	oob/proto/urgent.c \
	oob/proto/window.c \
	oob/proto/window.h \
	oob/proto/wire.c \
	oob/proto/wire.h

if HAVE_IPSEC_MB
libcore_la_SOURCES += oob/proto/aes.c
else
libcore_la_SOURCES += oob/proto/aes_absent.c
endif
