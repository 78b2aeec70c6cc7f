"""Proving that one function refines another."""

import os
import shutil
import sysconfig
from dataclasses import dataclass

from . import _native
from ._sources import Source, read


@dataclass(frozen=True)
class Verdict:
    """The answer of `check`. It is true if every function is proved.

    `status` is the worst of any function: "refuted", "undecided", "bounded" (proved for runs in
    which no loop repeats more often than a bound) or "proved". `functions` has each one's status,
    and the verdict prints as `ferrocast check` would, with counterexamples and reasons.
    """

    status: str
    functions: dict[str, str]
    report: str

    def __bool__(self) -> bool:
        return self.status in ("proved", "bounded")

    def __str__(self) -> str:
        return self.report


def check(
    before: Source,
    after: Source | None = None,
    *,
    solver: str | os.PathLike[str] | None = None,
    timeout: float = 10,
    unroll: int = 16,
) -> Verdict:
    """Decides whether each function of `after` refines its namesake in `before`.

    Without `after`, it decides whether `@tgt` refines `@src`. `solver` is by default the Z3 that
    `ferrocast[check]` installs, else an SMT solver on PATH. `timeout` is in seconds for each
    function, and `unroll` is how often a loop may repeat where that depends on the input.
    """
    # A virtual environment that was not activated is not on PATH.
    program = os.fspath(solver) if solver else shutil.which("z3", path=scripts_folder())
    second = None if after is None else read(after, "<after>")
    verdicts = _native.check(read(before, "<before>"), second, program, timeout, unroll)
    functions = {name: status for name, status, _ in verdicts}
    return Verdict(
        min(functions.values(), key=["refuted", "undecided", "bounded", "proved"].index),
        functions,
        "\n".join(f"@{name}: {words}" for name, _, words in verdicts),
    )


def scripts_folder() -> str:
    return sysconfig.get_path("scripts")
