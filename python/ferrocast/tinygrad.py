"""Compiles tinygrad's kernels for CPUs and AMD GPUs with ferrocast."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ._adapter import Adapter, patch

__all__ = ["disable", "enable"]


def enable(*, strict: bool = False) -> AbstractContextManager[object, bool | None]:
    """Compiles tinygrad's kernels from now on, or until the end of a `with` block.

    A kernel that ferrocast refuses goes to LLVM with a `FallbackWarning`, or with `strict` raises.
    """
    return _ADAPTER.enable(strict)


def disable() -> None:
    """Gives tinygrad its own compilers back."""
    _ADAPTER.disable()


def _install(patches: ExitStack, strict: bool) -> None:
    from tinygrad.device import Compiled
    from tinygrad.helpers import DEV

    from ._tinygrad_renderers import RENDERERS

    select = Compiled._select_renderer

    def select_renderer(device: Any) -> Any:
        target = DEV.target(device.device.split(":")[0], arch=device.arch or "")
        for original, ours in RENDERERS[strict].items():
            # A renderer that the user names, as in DEV=CPU:CLANG, stays.
            if original in device.renderers and target.renderer in ("", "LLVM"):
                if (ours, target) not in device.cached_renderer:
                    device.cached_renderer[ours, target] = ours(target)
                return device.cached_renderer[ours, target]
        return select(device)

    patch(patches, Compiled, "_select_renderer", select_renderer)


_ADAPTER = Adapter("tinygrad", "0.14", _install)
