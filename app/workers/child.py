"""A worker process. Its standard input is a socket to the server process that started it."""

import gc
import importlib
import os
import pickle
import queue
import signal
import socket
import threading
import traceback
from collections.abc import Callable

from app.errors import RidgedError, Unexpected, explain
from app.system.memory import keep_freed, release_freed
from app.workers.messages import LENGTH, Call, Deferred, Progress, Reply, frame
from app.workers.monitor import BudgetedMonitor

PRELOADED = ("app.jobs.task", "app.training.fit", "app.tables.io.delimited")
LARGE_BYTES = 16 * 2**20  # What a smaller task frees is kept, for the next one to use.


def main() -> None:
    # Init systems signal every process of a service; a worker's end is its server's to decide.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    server = socket.socket(fileno=0)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(server, calls), daemon=True).start()
    sending = threading.Lock()  # A solver may report from any of its threads.

    def send(message: Progress | Reply) -> None:
        with sending:
            server.sendall(frame(message))

    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    keep_freed()
    send(Reply())
    function = None
    while True:
        message = calls.get()
        send(Progress("reading", 0))
        call = pickle.loads(message)
        if call.function is not function:  # Other work would not book a large model's memory.
            function = call.function
            BudgetedMonitor.models.trim()
        _answer(call, send)
        del call


def _listen(server: socket.socket, calls: queue.SimpleQueue[bytes]) -> None:
    """Queue the server's calls, and end this process as soon as the server has gone."""
    try:
        with server.makefile("rb") as stream:
            while header := stream.read(LENGTH.size):
                calls.put(stream.read(*LENGTH.unpack(header)))
    finally:
        os._exit(0)


def _answer(call: Call, send: Callable[[Progress | Reply], None]) -> None:
    monitor = BudgetedMonitor(call.budget, send, call.must_be_quick)
    try:
        monitor.book(call.needed)
        reply = Reply(call.function(monitor, *call.arguments))
    except Deferred as deferred:
        reply = Reply(error=deferred.with_traceback(None))
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        reply = Reply(error=_portable(error))
    call.budget.release(os.getpid())
    send(reply)
    if monitor.booked > LARGE_BYTES:
        release_freed()


def _portable(error: BaseException) -> RidgedError:
    """`error` as the user is told it, in a form that any process can unpickle."""
    explained = explain(error)
    if isinstance(explained, Unexpected):
        explained.add_note("".join(traceback.format_exception(error)))
        return explained
    return RidgedError.with_status(explained.status, str(explained))


if __name__ == "__main__":
    main()
