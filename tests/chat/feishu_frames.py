"""Feishu's frames, made and read by the protobuf class that its own SDK ships."""

import importlib
import importlib.util
import random
import sys
from itertools import pairwise

# The SDK's top packages take seconds to import its whole REST API. Registering them without
# running them leaves their submodules importable.
for package in "lark_oapi", "lark_oapi.ws":
    sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
Frame = importlib.import_module("lark_oapi.ws.pb.pbbp2_pb2").Frame

CONTROL, DATA = 0, 1
SERVICE_ID = 7


def make(method, number, headers, payload):
    frame = Frame(SeqID=number, LogID=number << 33, service=SERVICE_ID, method=method)
    frame.payload = payload
    for key, value in headers.items():
        frame.headers.add(key=key, value=str(value))
    return frame


def parse(message):
    """Raises ValueError, saying what is wrong with the message."""
    if not isinstance(message, bytes):
        raise ValueError("a frame came as text")
    frame = Frame()
    try:
        frame.MergeFromString(message)
    except Exception as error:  # Not every bad input ends in the decoder's own error type.
        raise ValueError(f"a frame is not protobuf: {error}") from error
    if missing := frame.FindInitializationErrors():
        raise ValueError(f"a frame lacks required fields: {', '.join(missing)}")
    return frame


def headers(frame):
    return [(header.key, header.value) for header in frame.headers]


def split(payload, count):
    """(seq, bytes) pairs in a repeatable disorder, cut inside characters wherever possible."""
    if not 1 <= count <= len(payload):
        raise ValueError(f"{len(payload)} bytes do not make {count} pieces")
    chance = random.Random(count)
    places = chance.sample(range(1, len(payload)), len(payload) - 1) if count > 1 else []
    places.sort(key=lambda place: payload[place] & 0xC0 != 0x80)
    cuts = [0, *sorted(places[: count - 1]), len(payload)]
    pieces = list(enumerate(payload[start:end] for start, end in pairwise(cuts)))
    chance.shuffle(pieces)
    return pieces[::-1] if pieces == sorted(pieces) else pieces
