from typing import Self

from ._compiler import Settings

VERSION: str

class Compiler:
    def __new__(cls, libraries: list[tuple[str, bytes]]) -> Self: ...
    def compile(self, sources: list[tuple[str, bytes]], emit: str, settings: Settings) -> bytes: ...

def check(
    before: tuple[str, bytes],
    after: tuple[str, bytes] | None,
    solver: str | None,
    timeout: float,
    unroll: int,
) -> list[tuple[str, str, str]]: ...
def main(arguments: list[str]) -> int: ...
