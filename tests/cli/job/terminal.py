"""terminal.py COMMAND...: a person at a terminal of 30 by 100, who runs the command there.

Each line of standard input is a step: `expect TEXT`, `type TEXT` or `resize ROWS COLUMNS`, where
TEXT may have Python's escapes. Returns the command's status, once the terminal's modes are found
to be as they were."""
import fcntl
import os
import signal
import struct
import subprocess
import sys
import termios

master, slave = os.openpty()
modes = termios.tcgetattr(slave)


def resize(rows, columns):
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", int(rows), int(columns), 0, 0))


resize(30, 100)
job = subprocess.Popen(["setsid", "--ctty", *sys.argv[1:]], stdin=slave, stdout=slave, stderr=slave)
signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"no end to {step!r} after {screen!r}"))
signal.alarm(int(os.environ.get("PATIENCE_SECONDS", 60)))

screen = b""
for step in sys.stdin.read().splitlines():
    verb, rest = step.strip().split(" ", 1)
    text = rest.encode().decode("unicode_escape").encode()
    if verb == "type":
        os.write(master, text)
    elif verb == "resize":
        resize(*rest.split())
    else:
        while text not in screen:
            screen += os.read(master, 4096)
        screen = screen.split(text, 1)[1]

status = job.wait()
assert termios.tcgetattr(slave) == modes
sys.exit(status)
