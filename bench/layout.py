"""Rewrite link/*.ld, which put the code that everyday work runs side by side.

The kernel maps a program 64 KiB at a time, so code that is scattered takes several times its size
in memory. This needs valgrind, nm, and a release build with CARGO_PROFILE_RELEASE_STRIP=false.
"""

import contextlib
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import procs
import tui
from race import arena, common_options
from rig import Rig, shell_calls
from scripted_model import FINAL_TEXT, Script
from terminal import Terminal
from wire import Json

# A module is named whole when this much of its code has run, which keeps the files short.
ENOUGH = 0.9
HEAD = (
    "/* Written by bench/layout.py. An entry that is out of date costs memory, and nothing else. */"
)


def plain_turn(rig: Rig) -> None:
    rig.run(Script([*shell_calls(1), rig.read_calls()[1]]))


def terminal_turn(rig: Rig) -> None:
    with contextlib.closing(Terminal()) as terminal:
        child = rig.start([], tty=terminal.path)
        while not terminal.raw:
            terminal.poll(0.1)
        tui.submit(rig, terminal, Script(shell_calls(1), ["Some **text**.\n\n- ", FINAL_TEXT]))
        tui.shown(terminal, child, FINAL_TEXT)
        terminal.type(b"/quit\r")
        while not child.exited.is_set():
            terminal.poll(0.1)


def editing_turns(rig: Rig) -> None:
    for provider in ("openai", "openai-responses", "anthropic"):
        calls: list[tuple[str, Json]] = [
            ("Grep", {"pattern": "value_1\\d"}),
            ("Glob", {"pattern": "**/*.txt"}),
            ("WriteFile", {"path": provider, "content": "one\n"}),
            ("EditFile", {"path": provider, "old_string": "one", "new_string": "two"}),
            ("Shell", {"command": f"rm {provider}"}),
        ]
        rig.env |= {"QCR_PROVIDER": provider, "ANTHROPIC_API_KEY": "x"}
        rig.launch(Script(calls)).exited.wait()
    rig.run(Script(), rig.agent.resume)


def traced(rig: Rig, work: Callable[[Rig], None]) -> dict[str, set[str]]:
    """The functions of each program that `work` runs."""
    work(rig)
    rig.call("daemon", "stop")
    procs.stop_leftovers(grace=30)
    ran: dict[str, set[str]] = {"qcr": set(), "qcrd": set()}
    for trace in rig.root.glob("trace.*"):
        text = trace.read_text(errors="replace")
        if program := re.search(r"^cmd: +\S*/(qcrd?)\b", text, re.MULTILINE):
            ran[program[1]].update(re.findall(r"^c?fn=\(\d+\) ([^'\n]+)", text, re.MULTILINE))
        trace.unlink()
    return ran


def patterns(symbol: str) -> Iterator[str]:
    """For each module that holds the symbol, and last for itself without its hash."""
    at = len("_ZN")
    if not symbol.startswith("_ZN"):
        yield re.sub(r"Cs\w+?_", "Cs*_", symbol.partition(".")[0]) + "*"
        return
    while not re.match(r"17h[0-9a-f]{16}E", symbol[at:]) and (
        size := re.match(r"\d+", symbol[at:])
    ):
        at += len(size[0]) + int(size[0])
        yield symbol[:at] + "*"
    yield symbol[:at] + "17h*"


def script(program: Path, stages: list[set[str]]) -> str:
    listing = subprocess.run(["nm", "-S", program], capture_output=True, text=True, check=True)
    rows = [
        row for row in map(str.split, listing.stdout.splitlines()) if row[2:3] in (["t"], ["T"])
    ]
    sizes = {symbol: int(size, 16) for _, size, _, symbol in rows}
    whole, used = Counter[str](), Counter[str]()
    for symbol, size in sizes.items():
        whole.update(dict.fromkeys(patterns(symbol), size))
    lines: dict[str, None] = {}
    seen: set[str] = set()
    for stage in stages:
        new = [symbol for symbol in stage - seen if symbol in sizes]
        seen |= stage
        for symbol in new:
            used.update(dict.fromkeys(patterns(symbol), sizes[symbol]))
        chosen = set()
        for *modules, own in map(patterns, new):
            chosen.add(next((name for name in modules if used[name] >= ENOUGH * whole[name]), own))
        lines |= dict.fromkeys(sorted(chosen))
        print(f"{program.name}: {sum(sizes[symbol] for symbol in new) >> 10} KiB more code ran")
    body = "".join(f"*(.text.{line})\n" for line in lines)
    return f"{HEAD}\nSECTIONS {{ .text.everyday : {{\n{body}}} }} INSERT BEFORE .text;\n"


def main() -> None:
    args = common_options(__doc__).parse_args([*sys.argv[1:], "--agents", "qcr-cold"])
    with arena(args) as (new_rig, _):
        rig = new_rig("qcr-cold")
        rig.prepare()
        qcr, wrapper = rig.agent.program, rig.root / "traced"
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--trace-children=yes"]
        valgrind += ["--trace-children-skip=*sh", f"--callgrind-out-file={rig.root}/trace.%p"]
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*valgrind, str(qcr)])} "$@"\n')
        wrapper.chmod(0o700)
        rig.agent = replace(rig.agent, program=wrapper)
        stages = [traced(rig, work) for work in (plain_turn, terminal_turn, editing_turns)]
    for name in ("qcr", "qcrd"):
        text = script(qcr.with_name(name), [stage[name] for stage in stages])
        (Path(__file__).resolve().parent.parent / f"link/{name}.ld").write_text(text)


if __name__ == "__main__":
    main()
