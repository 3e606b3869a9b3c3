"""Checking a board's kernels against exact arithmetic, struct, zlib and published test vectors."""

import random
import re
import struct
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hubbub_host.boards.firmware import global_aliases
from hubbub_host.boards.repl import RawRepl
from hubbub_host.boards.wire import encode_line
from hubbub_node.maths.fixed import LIMIT, ONE

# RFC 4493, example 2.
_CMAC_KEY = "2b7e151628aed2a6abf7158809cf4f3c"
_CMAC_MESSAGE = "6bc1bee22e409f96e93d7e117393172a"
_CMAC_TAG = "070a16b46b4d4144f79bdd9dd04a287c"
# Bluetooth Mesh Profile 1.0.1, 8.3.6: a frame's format, the nonce, the message and room for the tag.
_CCM_KEY = "9d6dd0e96eb25dc19a40ed9914f8f03f"
_CCM_FRAME = "b1 02003129ab0003120112345678 0056341263964771734fbd76e3b40519d1d94a48 00000000"
_CCM_RESULT = "ee9dddfd2169326d23f3afdfcfdc18c52fdef772e0e17308"

# `m` is the module under test, `A` makes an array of words and `B` a bytearray, and the code leaves its results in `r`.
# An array repeats its words, since a kernel that runs past the end of its input could find harmless zeros there.
_PROGRAM = """
from array import array
A=lambda *v:array('i',v*5)
B=lambda h:bytearray(bytes.fromhex(h))
try:
 import {module} as m
 {code}
 r=list(r)
except Exception as e:r=repr(e)
"""


class KernelCheck(NamedTuple):
    name: str
    module: str
    code: str
    expected: Sequence[float]
    tolerance: float = 0  # Each product that a kernel rounds may add half a unit.

    @property
    def program(self) -> str:
        code = re.sub(r"(?<=\bm\.)\w+", lambda name: global_aliases().get(name[0], name[0]), self.code)
        return _PROGRAM.format(module=self.module, code=code)

    def fault_in(self, results: list[int] | str) -> str | None:
        if isinstance(results, str):
            return f"{self.name} raised {results}"
        for result, expected in zip(results, self.expected, strict=True):
            if abs(result - expected) > self.tolerance:
                return f"{self.name} gave {result} for {round(expected)}"
        return None


def kernel_fault(repl: RawRepl, paths: Container[str]) -> str | None:
    """The first wrong result of a kernel in these source files, or None if all are right."""
    for check in kernel_checks():
        is_installed = f"/{check.module.replace('.', '/')}.py" in paths
        if is_installed and (fault := check.fault_in(repl.evaluate("r", check.program))):
            return fault
    return None


@cache
def kernel_checks() -> list[KernelCheck]:
    return [*_arithmetic(), *_regression(), *_token_sums(), *_frames(), *_serial_line()]


def _arithmetic() -> Iterator[KernelCheck]:
    rng = random.Random(1)
    pairs = [(a, b) for a in (LIMIT, -LIMIT, 1, -1, 0x7FFF, -0x8000) for b in (LIMIT, -LIMIT, 1)]
    pairs += [(rng.randint(-LIMIT, LIMIT), rng.randint(-LIMIT, LIMIT)) for _ in range(8)]
    products = [a * b / ONE for a, b in pairs]
    quotients = [max(-LIMIT, min(LIMIT, a * ONE / abs(b))) for a, b in pairs]
    code = f"p={pairs};r=[m.mul(a,b) for a,b in p]+[m.divide(a,abs(b)) for a,b in p]"
    yield KernelCheck("mul or divide", "hubbub_node.maths.fixed", code, products + quotients, 0.501)
    values = [rng.randint(-ONE // 8, ONE // 8) for _ in range(6)]
    weights = [rng.randint(0, ONE // 6) for _ in values]
    code = f"r=[m.weighted_difference(A(*{values}),A(*{weights}),6,12345)]"
    total = sum(weight * (value - 12345) for value, weight in zip(values, weights, strict=True)) / ONE
    yield KernelCheck("weighted_difference", "hubbub_node.algorithms.gossip.rl_base", code, [total], 1)
    code = "b=A(7,5,0,65535,2,0,8,3,0);r=[m.skip_known(b,at,end,A(-1,7,65535,9),3) for at,end in((0,9),(0,3),(6,9))]"
    yield KernelCheck("skip_known", "hubbub_node.algorithms.averaging.flooding", code, [6, 3, 6])


def _regression() -> Iterator[KernelCheck]:
    """On rows of five regressors u and a value d, with weights w."""
    rng = np.random.default_rng(1)
    rows, w = rng.integers(-ONE // 8, ONE // 8, (3, 6)), rng.integers(-ONE // 4, ONE // 4, 5)
    u, d = rows[:, :5], rows[:, 5]
    error = d[0] - u[0] @ w / ONE
    code = (
        f"w=A(*{w.tolist()});u=A(*{rows[0].tolist()});"
        f"r=[m.residual(w,u,5),m.lms_update(w,u,5,A({ONE // 4},1))];r+=list(w[:10])"
    )
    yield KernelCheck("LMS", "hubbub_node.maths.lms", code, [error, 1, *(w + u[0] * error / 2 / ONE), *w], 3)
    lower = np.tril_indices(5)
    sums = rows.T @ rows / ONE
    code = (
        f"s=A(*[0]*63);[m.add_products(s,A(*u),6) for u in {rows.tolist()}];r=A(*[0]*21);m.narrow(s,r,21,28);r=r[:21]"
    )
    yield KernelCheck("sums of products", "hubbub_node.maths.sums", code, [*2 * sums[np.tril_indices(6)]], 0.501)
    total = -(3 << 58) + (ONE - 1 << 29) + ONE - 5 + ((-12345 << 29) + ONE - 7 << 20)
    code = f"r=A(-3,{ONE - 1},{ONE - 5});m.add_shifted(r,1,A(0,-12345,{ONE - 7}),1,20);r=r[3:6]"
    yield KernelCheck(
        "a shifted sum", "hubbub_node.maths.sums", code, [total >> 58, total >> 29 & LIMIT, total & LIMIT]
    )
    code = f"r=A(0);m.take_shifted(A(-3,{ONE - 9},{ONE - 5}),1,r,1,4);r=r[1:3]"
    total = -(3 << 58) + (ONE - 9 << 29) + ONE - 5 + 8 >> 4
    yield KernelCheck("a sum in two words", "hubbub_node.maths.sums", code, [total >> 29, total & LIMIT])
    whole = sums.round().astype(np.int64)
    matrix = [*whole[lower].tolist(), *whole[5, :5].tolist()]  # R's triangle, and then p.
    code = f"s=A(*[0]*15);m.multiply(s,A(*{matrix}),A(*{w.tolist()}),0,5,1);r=A(*[0]*5);m.narrow(s,r,5,28);r=r[:5]"
    yield KernelCheck(
        "a triangle's product", "hubbub_node.maths.sums", code, [*2 * w @ np.tril(whole[:5, :5]) / ONE], 0.501
    )
    code = f"r=A(*[0]*5);m.set_gradient(A(*{matrix}),A(*{w.tolist()}),r,5);r=r[:5]"
    gradient = whole[:5, :5] @ w / ONE - whole[5, :5]
    yield KernelCheck("set_gradient", "hubbub_node.maths.gradient", code, [*gradient], 3)
    code = f"r=A(*{w.tolist()});m._add_multiple(r,A(*{u[0].tolist()}),0,5,{-ONE // 8},2);r=r[:5]"
    yield KernelCheck("a tracker's step", "hubbub_node.maths.tracker", code, [*(w - u[0] / 2)], 2.1)
    code = "p=A(5,6,7);z=A(-1<<22,1<<23,1<<19);r=[m._add_powers(p,z,A(9,9,-9),2,4)]+list(p[:3])+list(z[:2])"
    yield KernelCheck("a row's powers", "hubbub_node.maths.basis", code, [70, 21, 70, 23, -1 << 22, 0])


def _token_sums() -> Iterator[KernelCheck]:
    sums = np.random.default_rng(2).integers(-ONE // 8, ONE // 8, 5)
    total = ONE // 5
    code = "s=A(9,-10,7);h=A(1,-2);r=[m.halve(s,1,2,1)];m.swap(s,1,h,A(-8,12),2,1<<28);r+=list(s[:3])+list(h[:2])"
    yield KernelCheck("a token's sums", "hubbub_node.maths.shares", code, [5, 9, -10, 12, -4, 6])
    code = f"r=A(*[0]*5);m.set_ratio(A(*{sums.tolist()},{total}),r,5);r=r[:5]"
    yield KernelCheck("a ratio of sums", "hubbub_node.maths.shares", code, [*sums * ONE / total], 2)


def _frames() -> Iterator[KernelCheck]:
    fields, vector = [200, 60_000, -LIMIT], [LIMIT, -2, 3]
    body = struct.pack("<BHiB3i", *fields, len(vector), *vector)
    code = (
        "from hubbub_node.core.layout import Layout;l=Layout('',1,'B H i','i');s=m.Sealer(b'',513,770,[None,l]);"
        f"f=bytearray(s.seal(l,1027,1284,{LIMIT},{fields},{vector},3));o=s.open(f);r=list(f[1:-4])+o[:5]+list(o[5][:7])"
    )
    sealed = struct.pack("<BHHHHi", 1, 513, 770, 1027, 1284, LIMIT) + body
    opened = [1, 770, 1027, 1284, LIMIT, *fields, len(vector), *vector]
    yield KernelCheck("a frame", "hubbub_node.core.sealer", code, [*sealed, *opened])
    code = f"r=m.Cmac(B('{_CMAC_KEY}')).of(B('{_CMAC_MESSAGE}'),16)"
    yield KernelCheck("AES-CMAC", "hubbub_node.core.cmac", code, bytes.fromhex(_CMAC_TAG))
    code = f"f=B('{_CCM_FRAME.replace(' ', '')}');m.Ccm(B('{_CCM_KEY}')).apply(f,False);r=f[14:]"
    yield KernelCheck("AES-CCM", "hubbub_board.ccm", code, bytes.fromhex(_CCM_RESULT))


def _serial_line() -> Iterator[KernelCheck]:
    data = random.Random(3).randbytes(16)
    code = f"r=B('{data.hex()}')+bytes(16);r=r[1:m.encode_line(r,m.append_crc(r,16,m.CRC_STEPS))]"
    yield KernelCheck("a serial line", "hubbub_board.kernels", code, encode_line(0, data)[1:-1])
    code = f"r=bytearray(15);m._put_reception(r,m._put_head(r,0,9,200,{LIMIT}),B('{data.hex()}'),-71)"
    record = struct.pack("<BBi2s6sB", 9, 200, LIMIT, data[4:6], data[8:14], 71)
    yield KernelCheck("a log record", "hubbub_board.log", code, record)
