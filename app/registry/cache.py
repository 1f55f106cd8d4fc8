"""Loaded models, bounded in bytes and never stale.

Every change to a name changes its folder's ctime, so one `stat` tells whether a ref still means
what it did, whichever process made the change.
"""

import asyncio
import os
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

from app.errors import NotFound
from app.registry.catalog import Version
from app.registry.refs import Ref
from app.registry.store import Registry, StoredModel

MAX_REFS = 10_000


@dataclass(slots=True)
class Resolution:
    folder: str
    ctime: int
    version: Version
    # A second change within one tick of the file system's clock leaves the ctime as it was, so
    # a resolution is trusted only if it was made a tick or more after that ctime was first seen.
    tick_ends: float
    trusted: bool
    began: float


class LoadedModels:
    """The least recently used go first; the latest stays, however large it is."""

    def __init__(self, capacity: int) -> None:
        self.nbytes = 0
        self._capacity = capacity
        self._models: OrderedDict[Version, StoredModel] = OrderedDict()

    def get(self, version: Version) -> StoredModel | None:
        if (stored := self._models.get(version)) is not None:
            self._models.move_to_end(version)
        return stored

    def open(self, registry: Registry, ref: str) -> StoredModel:
        """The model that `ref` means now. This blocks on the disk."""
        if (stored := self.get(registry.resolve(Ref.parse(ref)))) is None:
            self.trim()
            self.add(stored := registry.open(ref))
        return stored

    def add(self, stored: StoredModel) -> None:
        self.drop(stored.version)
        self._models[stored.version] = stored
        self.nbytes += stored.nbytes
        self.trim(n_kept=1)

    def trim(self, n_kept: int = 0) -> None:
        while self.nbytes > self._capacity and len(self._models) > n_kept:
            self.drop(next(iter(self._models)))

    def drop(self, version: Version) -> None:
        if (stored := self._models.pop(version, None)) is not None:
            self.nbytes -= stored.nbytes


class ModelCache:
    """For one event loop, which it never blocks."""

    def __init__(self, registry: Registry, capacity: int) -> None:
        self._loaded = LoadedModels(capacity)
        self._registry = registry
        self._resolutions: dict[str, Resolution] = {}
        self._resolving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._loading: dict[Version, asyncio.Task[StoredModel]] = {}

    @property
    def nbytes(self) -> int:
        return self._loaded.nbytes

    async def get(self, ref: str) -> StoredModel:
        while True:
            known = self._resolutions.get(ref)
            if known is None or not known.trusted or _ctime(known.folder) != known.ctime:
                known = await self._resolve(ref)
            version = known.version
            if (stored := self._loaded.get(version)) is not None:
                return stored
            if version not in self._loading:
                self._loading[version] = asyncio.create_task(self._load(version))
            with suppress(NotFound):  # Deleted since: the ref means another version now, or none.
                return await asyncio.shield(self._loading[version])

    async def _resolve(self, text: str) -> Resolution:
        """Lists the name's folder in a thread, once for all the requests that came before that."""
        ref, asked = Ref.parse(text), time.monotonic()
        async with self._resolving.setdefault(ref.name, asyncio.Lock()):
            known = self._resolutions.get(text)
            if known is not None and known.began > asked:
                return known
            folder = str(self._registry.root / ref.name)
            ctime, now = _ctime(folder), time.monotonic()
            seen_before = known is not None and known.ctime == ctime
            tick_ends = known.tick_ends if known and seen_before else now + _tick(ctime)
            version = await asyncio.to_thread(self._registry.resolve, ref)
        if known is not None and known.version != version:
            self._loaded.drop(known.version)  # Most likely it has been superseded for good.
        if len(self._resolutions) >= MAX_REFS:
            self._resolutions.clear()
        self._resolutions[text] = Resolution(
            folder, ctime, version, tick_ends, now > tick_ends, now
        )
        return self._resolutions[text]

    async def _load(self, version: Version) -> StoredModel:
        try:
            stored = await asyncio.to_thread(self._registry.load, version)
        finally:
            del self._loading[version]
        self._loaded.add(stored)
        return stored


def _ctime(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns  # noqa: PTH116 (on the path of every prediction)
    except FileNotFoundError:
        return 0


def _tick(ctime: int) -> float:
    """Seconds that outlast a tick of the clock that wrote `ctime`: some keep whole seconds."""
    return 0.05 if ctime % 10**9 else 2.0
