"""Putting the firmware on a board that has MicroPython, in an order that is safe to interrupt at any point."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from posixpath import dirname
from threading import Event

from hubbub_board.protocol import ABOUT_MARK
from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.compile import firmware_files
from hubbub_host.boards.console import BOOT_MARK, SerialConsole, reconnect, traceback_in
from hubbub_host.boards.firmware import FOR_A_DESK, IN_PART, MAIN, MANIFEST, PACKAGES, Manifest, manifest_of, short_hash
from hubbub_host.boards.identity import HASH, Identity, read_identity
from hubbub_host.boards.installed import as_installed
from hubbub_host.boards.kernel_checks import kernel_fault
from hubbub_host.boards.repl import ExchangeError, FlashFullError, RawRepl, with_retries
from hubbub_host.boards.wire import PROMPT

START_TIMEOUT_S = 15.0
_PATHS_AT_ONCE = 16
_ABOUT_LINE = re.compile(rb"%c[0-o]{10,}\r?\n" % ABOUT_MARK)  # The line that the firmware prints on starting.

OnProgress = Callable[[str, float], None]  # A stage's name, and how much of it is done.

_LIST = f"""{HASH}
import os
def _list(folder):
 try:names=os.listdir(folder)
 except OSError:return
 for name in names:
  path=folder+'/'+name
  if os.stat(path)[0]&0x4000:_list(path)
  else:print('=',_hash(path),path)
def _remove(*paths):
 for path in paths:
  try:os.remove(path)
  except OSError:pass
"""
_REMOVE_FOLDERS = """
import os
def _remove(path):
 try:
  if os.stat(path)[0]&0x4000:
   for name in os.listdir(path):_remove(path+'/'+name)
  os.remove(path)
 except OSError:pass
"""
_SET_MAIN_ASIDE = """
name='/main_before_hubbub'
while name[1:]+'.py' in os.listdir('/'):name+='_'
os.rename('/main.py',name+'.py')
"""


class KernelError(ExchangeError):
    """A kernel gave a wrong result on the board, or crashed it."""


def has_foreign_main(identity: Identity, sources: Mapping[str, bytes]) -> bool:
    ours = (None, short_hash(b""), short_hash(sources[MAIN]), identity.firmware and identity.firmware.main)
    return identity.main_hash not in ours


def install(
    board: Identity, sources: Mapping[str, bytes], report: OnProgress, cancelled: Event | None = None
) -> tuple[Identity, bool]:
    """Make the board's firmware equal to `sources`, check its kernels, and see it start.

    Return the board as it then is, and whether anything had to change. The user's own main.py is renamed only if it
    is still the one in `board`, which they were asked about.
    """
    installed = as_installed(sources)
    changed = False

    def attempt(plain: bool) -> Manifest:
        nonlocal changed
        report("compiling", 0)
        files, plain = firmware_files(installed, board.mpy, board.micropython, plain)
        manifest = manifest_of(sources)._replace(plain=plain)
        repl = RawRepl(console)
        repl.hold_watchdog()
        repl.clear()
        now = read_identity(repl)
        if now.mac != board.mac or (has_foreign_main(now, sources) and now.main_hash != board.main_hash):
            repl.hard_reset()
            raise HubbubError(board.port, "The board was changed meanwhile.", "Run `hubbub flash` again.")
        report("comparing", 0)
        repl.run(_LIST)
        present = _hashes(repl)
        wanted = {path: short_hash(content) for path, content in files.items()}
        differs = present | {MAIN: now.main_hash} != wanted or now.firmware != manifest
        if differs:
            changed = True
            if not _has_room(repl, files, present):
                repl.hard_reset()
                raise FlashFullError(board.port)
            if has_foreign_main(now, sources):
                repl.run(_SET_MAIN_ASIDE)
            _replace_modules(repl, files, present, report)
        report("checking kernels", 1)
        _check_kernels(repl, sources)
        if differs:
            repl.clear()  # The checks' modules leave a small heap no gap for a piece of a file.
            repl.run(HASH)
            _put_main(repl, files[MAIN])
            repl.put(MANIFEST, json.dumps(manifest._asdict()).encode())
        report("starting", 1)
        repl.hard_reset()
        return manifest

    port = board.port
    with SerialConsole(port, cancelled) as console:
        try:
            manifest = with_retries(partial(attempt, False))
        except KernelError:
            manifest = with_retries(partial(attempt, True))
        if not port.is_native_usb:
            _await_start(console)
    if port.is_native_usb:  # It is still disconnected when the firmware prints its first line, so start that again.
        port = reconnect(port, cancelled, _restart)
    return replace(board, port=port, firmware=manifest, main_hash=manifest.main), changed


def remove_desk_modules(repl: RawRepl, manifest: Manifest) -> None:
    """The manifest changes first, so that it never claims files that are gone."""
    in_part = manifest._replace(digest=manifest.digest.removesuffix(IN_PART) + IN_PART)
    repl.put(MANIFEST, json.dumps(in_part._asdict()).encode())
    repl.run(_REMOVE_FOLDERS)
    for folder in FOR_A_DESK:
        repl.run(f"_remove({folder!r})")


def _check_kernels(repl: RawRepl, sources: Mapping[str, bytes]) -> None:
    try:
        fault = kernel_fault(repl, sources)
    except ExchangeError as error:  # Wrong machine code may well crash the chip.
        raise KernelError(error.place, f"Its kernels could not be checked. {error.cause}", error.mend) from error
    if fault:
        cause = f"It computes wrongly, so the firmware was not started: {fault}."
        raise KernelError(repl.console.port, cause, "Run `hubbub flash --erase`, and if it stays so use another board.")


def _restart(console: SerialConsole) -> None:
    with_retries(lambda: RawRepl(console).restart())
    _await_start(console)


def _hashes(repl: RawRepl) -> dict[str, str]:
    """Each installed file's hash. The board prints them one by one, as a list may not fit its heap."""
    listing = "".join(repl.run(f"_list('/{name}')") for name in PACKAGES)
    return {path: hashed for hashed, path in re.findall(r"^= (\w+) (.+?)\r?$", listing, re.MULTILINE)}


def _in_batches(paths: list[str]) -> list[list[str]]:
    return [paths[start : start + _PATHS_AT_ONCE] for start in range(0, len(paths), _PATHS_AT_ONCE)]


def _has_room(repl: RawRepl, files: Mapping[str, bytes], present: Mapping[str, str]) -> bool:
    """Room for the new files, plus the largest file, since an old file stays until the new one is whole."""
    block_bytes, _, _, free_blocks = repl.evaluate("os.statvfs('/')[:4]")
    blocks = {path: len(content) // block_bytes + 1 for path, content in files.items()}
    return bool(free_blocks >= sum(blocks[path] for path in files if path not in present) + max(blocks.values()))


def _replace_modules(repl: RawRepl, files: Mapping[str, bytes], present: Mapping[str, str], report: OnProgress) -> None:
    """main.py is removed first and written last, so an interrupted board never runs a mix of old and new files."""
    leftovers = [path for path in present if path not in files]  # A name.py would even be preferred to name.mpy.
    # The folders of an earlier firmware would each keep 8 kB of flash from a deployed node's log.
    folders = sorted({*map(dirname, present)} - {*map(dirname, files)}, reverse=True)
    for paths in _in_batches([MAIN, MANIFEST, *leftovers, *folders]):
        repl.run(f"_remove(*{paths!r})")
    modules = {path: content for path, content in files.items() if path != MAIN}
    missing = {path: content for path, content in modules.items() if present.get(path) != short_hash(content)}
    repl.put_all(missing, partial(report, "copying"))
    report("verifying", 1)
    verify(repl, missing)


def _put_main(repl: RawRepl, source: bytes) -> None:
    repl.put(MAIN + ".new", source)
    verify(repl, {MAIN + ".new": source})
    repl.run(f"os.rename('{MAIN}.new','{MAIN}')")


def verify(repl: RawRepl, files: Mapping[str, bytes]) -> None:
    """Raise unless the board has exactly these contents. It must have run HASH."""
    hashes = [hashed for paths in _in_batches([*files]) for hashed in repl.evaluate(f"[_hash(p) for p in {paths!r}]")]
    for (path, content), hashed in zip(files.items(), hashes, strict=True):
        if hashed != short_hash(content):
            mend = "Try another cable, then `hubbub flash --erase`. The board's flash may be worn out."
            raise ExchangeError(repl.console.port, f"{path} reads back differently from how it was written.", mend)


def _await_start(console: SerialConsole) -> None:
    console.output.clear()
    deadline = time.monotonic() + START_TIMEOUT_S
    while line := console.read_through(b"\n", PROMPT, timeout_s=deadline - time.monotonic()):
        if _ABOUT_LINE.search(line):
            return
        if line.endswith(PROMPT) or console.output.count(BOOT_MARK) > 3:
            break
    if diagnosis := console.diagnose():
        raise HubbubError(console.port, diagnosis.cause, diagnosis.mend)
    traceback = traceback_in(console.output)
    fate = f"stopped with {traceback.splitlines()[-1]}.\n{traceback}" if traceback else "stays silent."
    mend = "See whether the board's boot.py keeps main.py from running, or run `hubbub flash --erase`."
    raise HubbubError(console.port, f"The firmware was installed, but {fate}", mend)
