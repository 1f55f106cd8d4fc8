"""`ridged serve`: runs the service."""

import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(words: str, name: str, default: object) -> Any:
    return typer.Option(help=f"{words} Default: RIDGED_{name}, or {default}.")


def serve(
    host: Annotated[str | None, _flag("Address to bind.", "HOST", "127.0.0.1")] = None,
    port: Annotated[int | None, _flag("Port to bind.", "PORT", 8000)] = None,
    models_dir: Annotated[
        Path | None, _flag("The registry; made if missing.", "MODELS_DIR", "models")
    ] = None,
    workers: Annotated[int | None, _flag("Server processes.", "WORKERS", 1)] = None,
) -> None:
    """Run the service. docs/operations.md lists the other RIDGED_* variables."""
    import uvicorn
    from pydantic import ValidationError

    from app.api.telemetry.logs import LOG_CONFIG
    from app.settings import SHARED_FOLDER_VARIABLE, Settings
    from app.system.files import Scratch

    # Server processes read their settings from the environment that they inherit.
    flags = {"HOST": host, "PORT": port, "MODELS_DIR": models_dir, "WORKERS": workers}
    os.environ.update({f"RIDGED_{name}": str(v) for name, v in flags.items() if v is not None})
    try:
        settings = Settings()
        settings.models_dir.mkdir(parents=True, exist_ok=True)
    except ValidationError as error:
        faults = (f"RIDGED_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise typer.BadParameter(" ".join(faults)) from None
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--models-dir") from None

    # Uvicorn raises the signal again once it has stopped; leaving by an exception tidies up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    temporary = Path(tempfile.gettempdir())
    Scratch.remove_stale(temporary)
    with Scratch(temporary, mode=0o700) as shared:
        os.environ[SHARED_FOLDER_VARIABLE] = str(shared.path)
        uvicorn.run(
            "app.main:create_app",
            factory=True,
            app_dir=None,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http="app.api.http.transport:LeanProtocol",
            ws="none",
            lifespan="on",
            log_config=LOG_CONFIG,
            access_log=False,
            proxy_headers=False,  # The keyless rules need the real peer.
            server_header=False,
            timeout_keep_alive=75,  # Longer than load balancers keep an idle connection.
            timeout_graceful_shutdown=settings.shutdown_grace,
            timeout_worker_healthcheck=60,
        )
