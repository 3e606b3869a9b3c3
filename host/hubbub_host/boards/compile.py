"""Precompiling with mpy-cross, which spares the board's heap and shortens its boot.

Some versions of MicroPython's compiler, whether in mpy-cross or on a board, turn kernels into wrong machine code. No
kernel is given to one of those.
"""

import ast
import contextlib
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import mpy_cross  # type: ignore[import-untyped]

from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.firmware import MAIN, PACKAGES
from hubbub_host.boards.parsing import PARSING, kept_on_disk

_ARCHITECTURES = {1: "x86", 2: "x64", 10: "xtensawin", 11: "rv32imc"}
_RISC_V_SOUND_FROM = (1, 28)  # 1.24 and 1.25 write code that crashes, and 1.26 and 1.27 spoil a ptr32's index.
_NEGATION_SOUND_FROM = (1, 29)  # Before it, viper's -x and ~x can overwrite x.
_KERNEL_MARK = re.compile(rb"^[ \t]*@micropython\.(?:viper|native)\b.*", re.MULTILINE)


class NoSoundCompilerError(HubbubError):
    """Neither mpy-cross nor the board can be trusted with a module's kernels."""


def architecture(mpy: int) -> str | None:
    """mpy-cross's name for the native code of a board with this `sys.implementation._mpy`."""
    return _ARCHITECTURES.get(mpy >> 10 & 15)


def board_files(sources: Mapping[str, bytes], mpy: int, micropython: Sequence[int] = ()) -> dict[str, bytes]:
    """Each module compiled, or as source where mpy-cross cannot make what the board needs.

    `micropython` is the board's version. Without it, the board's compiler is taken to have every known fault.
    """
    with PARSING:  # So boards of one kind also share one compilation.
        return dict(_board_file(path, source, mpy, tuple(micropython)) for path, source in sources.items())


def firmware_files(
    sources: Mapping[str, bytes], mpy: int, micropython: Sequence[int], plain: bool = False
) -> tuple[dict[str, bytes], bool]:
    """As `board_files`, and whether the kernels are plain bytecode: on request, or for want of a sound compiler.

    Our own kernels give the same results as plain Python, only more slowly. A user's may not.
    """
    if not plain:
        with contextlib.suppress(NoSoundCompilerError):
            return board_files(sources, mpy, micropython), False
    return board_files({path: _KERNEL_MARK.sub(b"", source) for path, source in sources.items()}, mpy), True


def _board_file(path: str, source: bytes, mpy: int, micropython: tuple[int, ...]) -> tuple[str, bytes]:
    march, has_kernels = architecture(mpy), bool(_KERNEL_MARK.search(source))
    if path != MAIN and (version := _mpy_cross_version()) and not (has_kernels and _fault(version, march, source)):
        compiled = _compile(path, source, march if has_kernels else None)
        if _loads_on(compiled, mpy):
            return path.removesuffix(".py") + ".mpy", compiled
    if has_kernels and (fault := _fault(micropython, march, source)):
        mend = "Leave out @micropython.viper and @micropython.native, or run `pip install --upgrade mpy-cross`."
        raise NoSoundCompilerError(path.lstrip("/"), f"It cannot safely become machine code: {fault}.", mend)
    return path, source


def _fault(version: tuple[int, ...], march: str | None, source: bytes) -> str | None:
    """What this version of the compiler is known to get wrong in this source's kernels."""
    if march is None:
        return "the board's MicroPython runs none"
    if march == "rv32imc" and version < _RISC_V_SOUND_FROM:
        return "MicroPython before 1.28 compiles it wrongly for RISC-V"
    if version < _NEGATION_SOUND_FROM and (line := _line_of_negation(source)):
        return f"MicroPython before 1.29 can overwrite x in the -x or ~x of line {line}, though not in 0 - x"
    return None


def _line_of_negation(source: bytes) -> int | None:
    """Where a viper function negates what may be a variable."""
    with contextlib.suppress(SyntaxError):  # The compiler will name it.
        for function in ast.walk(ast.parse(source)):
            if "micropython.viper" in map(ast.unparse, getattr(function, "decorator_list", ())):
                for node in ast.walk(function):
                    match node:
                        case ast.UnaryOp(ast.USub() | ast.Invert(), ast.Name() | ast.Call() | ast.UnaryOp()):
                            return node.lineno
    return None


@cache
def _mpy_cross_version() -> tuple[int, ...] | None:
    """None if its binary does not run on this computer."""
    try:
        printed = mpy_cross.run("--version", stdout=subprocess.PIPE).communicate()[0]
    except OSError:
        return None
    found = re.search(rb"MicroPython v(\d+)\.(\d+)", printed)
    return (int(found[1]), int(found[2])) if found else None


def _loads_on(compiled: bytes, mpy: int) -> bool:
    version, sub_version, has_native_code = compiled[1], compiled[2] & 3, compiled[2] >> 2 & 15
    return version == mpy & 255 and (not has_native_code or sub_version == mpy >> 8 & 3)


def _name_in_tracebacks(path: str) -> str:
    """A board keeps each module's .mpy path on its heap anyway, so our own modules use that and not a second name."""
    name = path.lstrip("/")
    return name.removesuffix(".py") + ".mpy" if name.partition("/")[0] in PACKAGES else name


@cache
def _compile(path: str, source: bytes, march: str | None) -> bytes:
    """Users' own files leave nothing in the cache folder."""
    is_ours = path.lstrip("/").partition("/")[0] in PACKAGES
    return (_run_once if is_ours else _run)(path, source, march, _mpy_cross_version())


def _run(path: str, source: bytes, march: str | None, _version: object) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "module.py").write_bytes(source)
        arguments = ["-s", _name_in_tracebacks(path), *([f"-march={march}"] if march else []), "module.py"]
        process = mpy_cross.run(*arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        lines = process.communicate()[0].decode(errors="replace").strip().splitlines()
        if process.returncode:
            cause = "MicroPython cannot compile it: " + ", ".join(line.strip() for line in lines[-2:])
            raise HubbubError(path.lstrip("/"), cause, "Mend that line.")
        return Path(folder, "module.mpy").read_bytes()


_run_once = kept_on_disk(_run)
