"""One endless flow of TCP CUBIC: cubic.py ADDRESS PORT receive|send|rest"""

import signal
import socket
import sys

BLOCK_BYTES = 1 << 16
TCP_CONGESTION = 13  # as in <netinet/tcp.h>


def main(address: tuple[str, int], role: str) -> None:
    with socket.socket() as channel:
        channel.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"cubic")
        if role == "receive":
            channel.bind(address)
            channel.listen()
        else:
            channel.connect(address)
        print("ready", flush=True)

        if role == "receive":
            sender, _ = channel.accept()
            while sender.recv(BLOCK_BYTES):
                pass
        while role == "send":
            channel.sendall(bytes(BLOCK_BYTES))
        signal.pause()


if __name__ == "__main__":
    main((sys.argv[1], int(sys.argv[2])), sys.argv[3])
