"""qcr's features on large inputs."""

import contextlib
import json
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import procs
import transcript
import tui
from growth import Scale, compared, measure, median_ms, took
from rig import Rig, RunFailed
from scripted_model import FINAL_TEXT, Script
from terminal import Terminal
from wire import Json

STEPS = 7


def step_ms(rig: Rig, calls: Sequence[tuple[str, Json]], expected: str) -> float:
    """The median step of one turn. Each result must hold `expected`."""
    script = Script(calls)
    rig.launch(script).exited.wait()
    results = transcript.tool_results(script.requests[-1].body)
    if len(results) != len(calls) or not all(expected in result for result in results):
        raise RunFailed(f"{calls[0][0]}: {str(results)[:400]}")
    return statistics.median(script.overheads()) * 1e3


def daemon_peak_mib(rig: Rig) -> float:
    pid = json.loads(rig.call("daemon", "status", "--json").text())["pid"]
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def large_file(rig: Rig, scale: Scale) -> Iterator[str]:
    lines = scale(150_000)
    path = rig.project / "large.rs"
    path.write_text("".join(f"let value_{n} = compute({n});\n" for n in range(lines)))
    size, spots = path.stat().st_size / 1e6, [lines * n // STEPS for n in range(STEPS)]
    reads = [("ReadFile", {"path": "large.rs", "start_line": n + 1}) for n in spots]
    yield f"Read in a {size:.1f} MB file: {step_ms(rig, reads, 'value_'):.1f} ms"
    changes = [{"old_string": f"compute({n});", "new_string": f"derive({n});"} for n in spots]
    edits = [("EditFile", {"path": "large.rs"} | change) for change in changes]
    yield f"Edit in it: {step_ms(rig, edits, 'large.rs'):.1f} ms"
    if path.read_text().count("derive(") != STEPS:
        raise RunFailed("an edit is missing")
    yield f"The daemon's peak: {daemon_peak_mib(rig):.0f} MiB"


def large_output(rig: Rig, scale: Scale) -> Iterator[str]:
    size = scale(100_000_000)
    commands = [f"yes 'line {n} of a noisy build' | head -c {size}" for n in range(3)]
    ours = step_ms(rig, [("Shell", {"command": command}) for command in commands], "noisy")

    def into_file() -> float:
        child = procs.spawn(["sh", "-c", commands[0]], rig.env, rig.project, rig.root / "output")
        child.exited.wait()
        (rig.root / "output").unlink()
        return took(child)

    yield compared(f"{size / 1e6:.0f} MB of output, and into a file", ours, median_ms(into_file, 3))
    yield f"The daemon's peak: {daemon_peak_mib(rig):.0f} MiB"


def one_shot_ms(rig: Rig) -> float:
    return median_ms(lambda: took(rig.run(Script())))


def mcp_tools(rig: Rig, scale: Scale) -> Iterator[str]:
    without, count = one_shot_ms(rig), scale(500)
    server = [str(Path(__file__).with_name("mcp_server.py").resolve()), str(count)]
    rig.call("mcp", "add", "many", "--", sys.executable, *server)
    searches = [("ToolSearch", {"query": f"widget{n}"}) for n in range(STEPS)]
    yield f"ToolSearch among {count} MCP tools: {step_ms(rig, searches, 'mcp__many__'):.2f} ms"
    calls = [(f"mcp__many__widget{n}", {"text": f"echo{n}"}) for n in range(STEPS)]
    yield f"A call to one: {step_ms(rig, calls, 'echo'):.2f} ms"
    yield compared("One-shot turn with them, and without", one_shot_ms(rig), without)


def plugins(rig: Rig, scale: Scale) -> Iterator[str]:
    """Each has three skills, three commands and two agents."""
    without, count = one_shot_ms(rig), scale(50)
    for plugin in range(count):
        root = Path(rig.env["QCR_HOME"]) / f"plugins/plugin{plugin}"
        files = {".claude-plugin/plugin.json": json.dumps({"name": f"plugin{plugin}"})}
        names = [f"skills/skill{n}/SKILL.md" for n in range(3)]
        names += [f"commands/command{n}.md" for n in range(3)] + ["agents/a.md", "agents/b.md"]
        text = f"---\ndescription: Helps with topic {plugin}\n---\n" + "Do it well.\n" * 200
        for name, content in (files | dict.fromkeys(names, text)).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
    skills = [("GetSkill", {"name": f"plugin{n}:skill1"}) for n in range(STEPS)]
    yield f"GetSkill among {count} plugins: {step_ms(rig, skills, 'Do it well'):.2f} ms"
    yield compared("One-shot turn with them, and without", one_shot_ms(rig), without)


def markdown(rig: Rig, scale: Scale) -> Iterator[str]:
    """One answer in the terminal interface: prose, lists, tables and highlighted code."""
    section = (
        "## Part {0}\n\n" + "Some **bold** and `code` words in a long paragraph. " * 8 + "\n\n"
        "- one\n- two\n\n| a | b |\n|---|---|\n| {0} | 2 |\n\n"
        "```rust\n" + 'let text = format!("{{}}", compute({0}));\n' * 10 + "```\n\n"
    )
    text = "".join(section.format(n) for n in range(scale(200)))
    script = Script(deltas=[*(text[n : n + 8] for n in range(0, len(text), 8)), FINAL_TEXT])
    with contextlib.closing(Terminal()) as terminal:
        child = rig.start([], tty=terminal.path)
        before = procs.cpu_seconds()
        terminal.idle(0.5)
        terminal.type(rig.model.play(script).prompt.encode())
        terminal.idle(0.5)
        terminal.type(b"\r")
        wall = tui.shown(terminal, child, FINAL_TEXT) - script.requests[0].ended
        cpu, memory = procs.cpu_seconds() - before, procs.pss_mib()
    drawn = f"{len(text) // 1000} KB of Markdown drawn"
    yield f"{drawn}: {wall * 1e3:.0f} ms, CPU {cpu * 1e3:.0f} ms, {memory:.0f} MiB"


if __name__ == "__main__":
    measure(__doc__, [large_file, large_output, mcp_tools, plugins, markdown])
