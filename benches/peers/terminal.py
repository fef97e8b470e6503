"""The far end of a pty: collects output and answers queries like a plain xterm."""

import fcntl
import os
import re
import select
import struct
import termios
import time
from collections.abc import Callable

ROWS, COLS = 40, 120
ANSWERS = [
    (re.compile(query), answer)
    for query, answer in [
        (rb"\x1b\[(\??)6n", rb"\033[\g<1>1;1R"),  # cursor position
        (rb"\x1b\[5n", rb"\033[0n"),  # status
        (rb"\x1b\[0?c", rb"\033[?62;22c"),  # device attributes
        (rb"\x1b\[>0?c", rb"\033[>41;390;0c"),
        (rb"\x1b\[>0?q", rb"\033P>|XTerm(390)\033\\"),  # name and version
        (rb"\x1b\[\?(\d+)\$p", rb"\033[?\g<1>;0$y"),  # optional modes: none
        (rb"\x1b\[14t", rb"\033[4;%d;%dt" % (ROWS * 16, COLS * 8)),  # sizes
        (rb"\x1b\[16t", rb"\033[6;16;8t"),
        (rb"\x1b\[18t", rb"\033[8;%d;%dt" % (ROWS, COLS)),
        (rb"\x1b\]11;\?(\x07|\x1b\\)", rb"\033]11;rgb:0000/0000/0000\1"),  # colours
        (rb"\x1b\](1\d|4;\d+);\?(\x07|\x1b\\)", rb"\033]\1;rgb:cccc/cccc/cccc\2"),
    ]
]
QUERY = re.compile(b"|".join(query.pattern for query, _ in ANSWERS))


def answer_to(asked: bytes) -> bytes:
    return next(m.expand(answer) for query, answer in ANSWERS if (m := query.fullmatch(asked)))


class Terminal:
    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        self.output, self.scanned = bytearray(), 0
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLS, 0, 0))
        mode = termios.tcgetattr(self.slave)
        mode[3] &= ~termios.ECHO  # any echo is the program's, not the kernel's
        termios.tcsetattr(self.slave, termios.TCSANOW, mode)

    def close(self) -> None:
        os.close(self.master)
        os.close(self.slave)

    def is_raw(self) -> bool:
        return not termios.tcgetattr(self.master)[3] & termios.ICANON

    def send(self, data: bytes) -> None:
        os.write(self.master, data)

    def poll(self, timeout: float) -> None:
        if not select.select([self.master], [], [], timeout)[0]:
            return
        self.output += os.read(self.master, 1 << 16)
        for found in list(QUERY.finditer(self.output, self.scanned)):
            self.send(answer_to(bytes(found[0])))
            self.scanned = found.end()
        self.scanned = max(self.scanned, len(self.output) - 32)  # a query may be split

    def wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> bool:
        deadline = time.perf_counter() + seconds
        while not until() and time.perf_counter() < deadline:
            self.poll(0.02)
        return until()
