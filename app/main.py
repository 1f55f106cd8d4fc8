"""Builds the ASGI app of one server process, which `ridged serve` starts."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.responses import Response
from threadpoolctl import threadpool_limits

from app import __version__
from app.api import pages
from app.api.http.middleware import RequestMiddleware
from app.api.http.responses import error_reply
from app.api.http.unrouted import unrouted_reply
from app.api.routes import fit, inspecting, models, monitoring, operations, predict, preview, v2
from app.api.state import ServerState
from app.settings import SHARED_FOLDER_VARIABLE, Settings
from app.system.cores import available_cores
from app.system.memory import keep_freed

DESCRIPTION = (
    "Fits, stores and serves ridge and kernel-ridge models. What a request sets, it gets "
    "exactly; what it leaves out is tuned. Errors are RFC 9457 problem details."
)
ROUTERS = [
    module.router
    for module in (fit, preview, predict, models, inspecting, monitoring, operations, v2, pages)
]
# These skip FastAPI, and are called with the request alone. They read their own parameters.
FAST_ENDPOINTS = (predict.predict, v2.infer)


def create_app() -> RequestMiddleware:
    _size_thread_pools()
    server = ServerState(Settings(), Path(os.environ[SHARED_FOLDER_VARIABLE]))
    routes = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]
    app = FastAPI(
        title="ridged",
        version=__version__,
        description=DESCRIPTION,
        openapi_url=None,
        redirect_slashes=False,
        lifespan=lambda _: server.running(),
        exception_handlers={
            **dict.fromkeys((Exception, HTTPException, RequestValidationError), _fail),
            **dict.fromkeys((404, 405), partial(unrouted_reply, routes)),
        },
    )
    for router in ROUTERS:
        app.include_router(router)
    fast_routes = [route for route in routes if route.endpoint in FAST_ENDPOINTS]
    _stop_with_supervisor()
    sys.setswitchinterval(0.001)  # The longest that a busy thread keeps the event loop waiting.
    keep_freed()
    gc.freeze()  # Full collections would otherwise walk every imported object, mid-request.
    gc.set_threshold(20_000)  # Requests free their own objects, so most collections find nothing.
    return RequestMiddleware(app, server, fast_routes)


async def _fail(request: Request, exception: Exception) -> Response:
    return error_reply(exception, request.scope)


def _size_thread_pools() -> None:
    """Left alone, Polars and BLAS count the host's cores. Workers inherit the variables."""
    os.environ.setdefault("POLARS_MAX_THREADS", str(available_cores()))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(available_cores()))
    # Here, requests and sweeps bring their own threads, and those of BLAS would only spin.
    threadpool_limits(1, "blas")


def _stop_with_supervisor() -> None:
    """With `--workers`, a server process should not outlive a supervisor that was killed."""

    def watch(supervisor: multiprocessing.process.BaseProcess) -> None:
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(supervisor,), daemon=True).start()
