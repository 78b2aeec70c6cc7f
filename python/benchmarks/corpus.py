"""Saves the IR that Triton, Numba and tinygrad hand to their compiler, as a corpus."""

import argparse
import csv
import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ferrocast
from ferrocast._sources import Sources, read_all

COLUMNS = ["path", "triple", "cpu", "features", "modules", "libraries"]
_PRINTER = functools.partial(ferrocast.Compiler().compile, emit="llvm-ir", level=0)


def for_llvm_22(ir: bytes) -> bytes:
    """Triton's newer LLVM has other spellings of floats and of AMD's triple."""
    return re.sub(r'"amdgpu[\d.]+-', '"amdgcn-', _PRINTER(ir)).encode()


class Corpus:
    """Notes each compilation that an adapter asks for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows: list[list[str]] = []
        self.seen: set[tuple[tuple[bytes, ...], str]] = set()
        self.name = ""

    def save(self, path: str, contents: bytes) -> str:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents)
        return path

    def save_library(self, bitcode: bytes) -> str:
        name = hashlib.sha256(bitcode).hexdigest()[:16]
        self.save(f"libraries/{name}.bc", bitcode)
        return name

    def add(self, sources: Sources, libraries: list[str], options: dict[str, Any]) -> None:
        texts = tuple(ir for _, ir in read_all(sources))
        if self.name.startswith("triton/"):
            texts = tuple(map(for_llvm_22, texts))
        # So that the corpus is the same on every machine.
        cpu = options["cpu"].replace("native", "x86-64-v3")
        if (texts, cpu) in self.seen:
            return
        self.seen.add((texts, cpu))
        stem = f"{self.name}.{cpu}.{len(self.rows)}"
        first, *others = (self.save(f"{stem}.{part}.ll", ir) for part, ir in enumerate(texts))
        triple = options.get("target") or re.findall(r'triple = "(.+)"', texts[0].decode())[0]
        features = options.get("features", "")
        self.rows.append([first, triple, cpu, features, " ".join(others), " ".join(libraries)])

    @contextmanager
    def recording(self) -> Iterator[None]:
        start, compile = ferrocast.Compiler.__init__, ferrocast.Compiler.compile
        names: dict[ferrocast.Compiler, list[str]] = {}

        def note_libraries(compiler: ferrocast.Compiler, libraries: Sources = ()) -> None:
            contents = [bitcode for _, bitcode in read_all(libraries)]
            names[compiler] = list(map(self.save_library, contents))
            start(compiler, contents)

        def note_job(compiler: ferrocast.Compiler, sources: Sources, **options: Any) -> Any:
            self.add(sources, names[compiler], options)
            return compile(compiler, sources, **options)

        with patch.multiple(ferrocast.Compiler, __init__=note_libraries, compile=note_job):
            yield
        with (self.folder / "MANIFEST.tsv").open("w") as manifest:
            csv.writer(manifest, delimiter="\t", lineterminator="\n").writerows(
                [COLUMNS, *self.rows]
            )


def run_triton(corpus: Corpus) -> None:
    from triton_kernels import CASES, TARGETS, compile_launch

    with ferrocast.triton.enable(strict=True):
        for make in CASES:
            corpus.name = f"triton/{make.__name__}"
            for target in TARGETS.values():
                compile_launch(make(), target)


def run_numba(corpus: Corpus) -> None:
    from numba_kernels import CASES, compile_launch, imagined_gpu

    with ferrocast.numba.enable(strict=True), imagined_gpu():
        for make in CASES:
            corpus.name = f"numba/{make.__name__}"
            compile_launch(make())


def run_tinygrad(corpus: Corpus) -> None:
    from tinygrad import Context
    from tinygrad_models import attention, training

    with ferrocast.tinygrad.enable(strict=True), Context(TRAINING=1):
        for model in (training, attention):
            corpus.name = f"tinygrad/{model.__name__}"
            model()()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    corpus = Corpus(parser.parse_args().folder)
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    with tempfile.TemporaryDirectory() as cache, corpus.recording():
        # Each kernel must be compiled, and in this process.
        os.environ.update(TRITON_CACHE_DIR=cache, DEV="CPU", CACHELEVEL="0", PARALLEL="0")
        for run in (run_triton, run_numba, run_tinygrad):
            run(corpus)
    print(f"saved {len(corpus.rows)} modules in {corpus.folder}")
