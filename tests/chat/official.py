"""What the two official echo bots share."""

import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

replies = ThreadPoolExecutor(max_workers=1)


def start():
    """Returns URL, APP_ID and SECRET, and has the process end when stdin closes."""
    if len(sys.argv) != 4:
        sys.exit(f"usage: {sys.argv[0]} URL APP_ID SECRET")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"

    def watch():
        while os.read(0, 4096):
            pass
        # Neither SDK has a way to stop.
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    return sys.argv[1:]


def later(reply, *args):
    """Replies in order, and without holding up the ack."""

    def run():
        try:
            reply(*args)
        except Exception:
            traceback.print_exc()

    replies.submit(run)
