"""The interpreter's side of the pipes: requests on descriptor 3, replies on 4.

The first request says what to load and gets one reply. Each later one is a list
of activations and gets a reply for each, up to the first failure. Every message
is a line of JSON, and a failure is a string after a "!".
"""

import sys

# "python -c" puts the working folder first, where it could stand in for any module.
sys.path[:] = [path for path in sys.path if path]

import base64
import json
import os
import signal
import traceback
import types

encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def load(request):
    """Runs the very bytes whose digest was checked, not the file or its cache."""
    path, name = request["file"], request["function"]
    sys.path[:0] = request["roots"]
    module = types.ModuleType(request["module"])
    module.__file__ = path
    sys.modules.setdefault(module.__name__, module)
    exec(compile(base64.b64decode(request["source"]), path, "exec"), vars(module))
    function = getattr(module, name, None)
    if not callable(function):
        raise LookupError(f"there is no function {name!r}")
    return function


def failure(error):
    """The cause comes first, since a long message is cut at its end."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != "<string>"]
    text = "".join([f"{type(error).__name__}: {error}\n", *traceback.format_list(frames)]).rstrip()
    return b"!" + encode(text).encode(errors="replace") + b"\n"


def serve(requests, replies):
    try:
        handle = load(json.loads(requests.readline()))
        replies.write(b"null\n")
    except BaseException as error:
        replies.write(failure(error))
    replies.flush()
    for request in requests:
        try:
            for activation in json.loads(request):
                replies.write(encode(handle(activation)).encode() + b"\n")
        except BaseException as error:
            replies.write(failure(error))
        replies.flush()


# Ctrl-C reaches the whole process group, and stopping is the supervisor's decision.
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.set_inheritable(3, False)
os.set_inheritable(4, False)
serve(open(3, "rb"), open(4, "wb"))
