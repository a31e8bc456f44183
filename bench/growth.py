"""How qcr's cost grows with sessions, history and clients."""

import argparse
import contextlib
import json
import resource
import signal
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import procs
import transcript
import tui
from race import arena, common_options
from rig import TIMEOUT, Rig, RunFailed, marker
from scripted_model import FINAL_TEXT, Script
from terminal import Terminal
from wire import Json

RUNS = 15
FEW = 10
Scale = Callable[[int], int]


def median_ms(measure: Callable[[], float], runs: int = RUNS) -> float:
    return statistics.median(measure() for _ in range(runs)) * 1e3


def took(child: procs.Child) -> float:
    return child.ended - child.started


def compared(what: str, large: float, small: float) -> str:
    return f"{what}: {large:.2f} ms against {small:.2f} ms; {large / small:.2f}"


def listed(rig: Rig) -> list[Json]:
    return list(json.loads(rig.call("session", "list", "--json").text()))


def until(what: str, reached: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not reached():
        if time.monotonic() > deadline:
            raise RunFailed(f"gave up waiting for {what}")
        time.sleep(0.05)


def detach(rig: Rig, script: Script, *args: str) -> str:
    return rig.call("-p", rig.model.play(script).prompt, "--detach", *args).text().strip()


def streaming(rig: Rig, scale: Scale) -> Iterator[str]:
    """Detached sessions, each with 200 words of its answer so far."""
    words = [f"word{n} " for n in range(200)]
    scripts = [Script(deltas=[*words, FINAL_TEXT], hold=True) for _ in range(scale(1_000))]
    for script in scripts:
        detach(rig, script)
    until("the streams", lambda: all(script.answering.is_set() for script in scripts))
    time.sleep(1)
    memory = procs.pss_mib()
    for script in scripts:
        script.release.set()
    until("the turns", lambda: all(session["state"] == "idle" for session in listed(rig)))
    if failed := [session for session in listed(rig) if session["last_outcome"] != "done"]:
        raise RunFailed(f"{len(failed)} sessions failed: {failed[0]['last_reason']}")
    yield f"{len(scripts)} sessions mid-stream, all finished: {memory:.0f} MiB"
    time.sleep(2)
    yield f"Afterwards: {procs.pss_mib():.0f} MiB"


def history(rig: Rig, scale: Scale) -> Iterator[str]:
    """Each step reads another file of 20 lines."""
    steps = scale(1_000)
    paths = [rig.project / f"step{step}.txt" for step in range(steps + FEW)]
    for step, path in enumerate(paths):
        path.write_text(f"{marker(step)}\n" + "let value = compute(1);\n" * 19)
    script = Script([("read", str(path)) for path in paths])
    rig.launch(script).exited.wait()
    body = script.requests[-1].body
    if marker(len(paths) - 1) not in transcript.tool_results(body)[-1]:
        raise RunFailed(f"stopped at request {len(script.requests)}")
    overheads = script.overheads()
    early, late = (statistics.median(overheads[at - 5 : at + 5]) * 1e3 for at in (FEW, steps))
    with socket.create_connection(("127.0.0.1", int(rig.model.url.rpartition(":")[2]))) as peer:
        request = b"POST /floor HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

        def send() -> float:
            started = time.monotonic()
            peer.sendall(request)
            sent = time.monotonic()
            peer.recv(1 << 16)
            return sent - started

        sending = median_ms(send)
    yield f"A step at {FEW} steps: {early:.2f} ms; sending {len(body):,} bytes: {sending:.2f} ms"
    yield compared(f"A step at {steps} steps, and its limit", late, 2 * sending + early)


def stored(rig: Rig, scale: Scale) -> Iterator[str]:
    def start() -> float:
        rig.call("daemon", "stop")
        return took(rig.call("daemon", "start"))

    measures: dict[str, Callable[[], float]] = {
        "Start": start,
        "First page of the list": lambda: took(rig.call("session", "list", "-n", "30")),
        "One-shot turn": lambda: took(rig.run(Script())),
    }

    def fill(count: int) -> list[float]:
        for _ in range(count):
            rig.run(Script())
            rig.model.reset()
        return [median_ms(measure) for measure in measures.values()]

    few, many = fill(FEW), fill(scale(10_000))
    for name, large, small in zip(measures, many, few, strict=True):
        yield compared(f"{name}, {scale(10_000)} sessions", large, small)
    token = json.loads(rig.call("session", "list", "-n", "1", "--json").text())[0]["title"][6:]
    yield f"First search, which indexes: {took(rig.call('session', 'search', token)) * 1e3:.0f} ms"
    for word in (token, "hello"):
        search = median_ms(lambda: took(rig.call("session", "search", word)))  # noqa: B023
        yield f"Search for a word in {'all' if word == 'hello' else 'one'}: {search:.1f} ms"


def attach(rig: Rig, scale: Scale) -> Iterator[str]:
    """From exec until the terminal interface has drawn the last message."""

    def imported(count: int) -> str:
        roles = ("user", "assistant")
        texts = [f"Message {n} says **little**, at some length. " * 4 for n in range(count)]
        messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
        messages[-1]["content"] = FINAL_TEXT
        (rig.root / "import.json").write_text(json.dumps({"messages": messages}))
        return rig.call("session", "import", str(rig.root / "import.json")).text().split()[0]

    def drawn(session: str) -> float:
        with contextlib.closing(Terminal()) as terminal:
            child = rig.start(["attach", session], tty=terminal.path)
            return tui.shown(terminal, child, FINAL_TEXT) - child.started

    short, long = imported(FEW), imported(scale(10_000))
    times = median_ms(lambda: drawn(long)), median_ms(lambda: drawn(short))
    yield compared(f"Attach to {scale(10_000)} messages", *times)


def followers(rig: Rig, scale: Scale) -> Iterator[str]:
    """A turn of 50 read steps, followed by `qcr session wait`."""

    def turn(clients: int) -> float:
        gate, work = Script(hold=True), Script(rig.read_calls())
        session = detach(rig, gate)
        until("the first turn", gate.answering.is_set)
        detach(rig, work, "--resume", session)
        waiting = [rig.start(["session", "wait", session]) for _ in range(clients)]
        until("the clients", lambda: any(s["clients"] == clients for s in listed(rig)))
        stalled = [child.pid for child in waiting[1:2]]
        procs.kill(stalled, signal.SIGSTOP)
        gate.release.set()
        until("the turn", work.answering.is_set)
        procs.kill(stalled, signal.SIGCONT)
        if not all(child.exited.wait(TIMEOUT) and not child.status for child in waiting):
            raise RunFailed("a client did not see the turn end")
        return work.requests[-1].ended - work.requests[0].arrived

    many, one = (median_ms(lambda: turn(count), 5) for count in (scale(100), 1))  # noqa: B023
    yield compared(f"A turn with {scale(100)} clients, one stalled", many, one)


def idle(rig: Rig, scale: Scale) -> Iterator[str]:
    def wakes() -> int:
        files = [
            file for pid in procs.alive() for file in Path(f"/proc/{pid}/task").glob("*/status")
        ]
        lines = [line for file in files for line in file.read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))

    for hours in range(1, 21):
        rig.call("cron", "add", f"{hours}h", "look around")
    # Threads that were started for that work end after ten seconds.
    time.sleep(scale(20))
    before, seconds = wakes(), scale(125)
    time.sleep(seconds)
    yield f"Wake-ups of any thread in {seconds} s, with 20 schedules: {wakes() - before}"


def options(description: str | None, names: list[str]) -> argparse.Namespace:
    parser = common_options(description)
    parser.add_argument("--scenarios", nargs="+", choices=names, default=names)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for every size")
    return parser.parse_args([*sys.argv[1:], "--agents", "qcr-warm"])


def measure(
    description: str | None, scenarios: list[Callable[[Rig, Scale], Iterator[str]]]
) -> None:
    """Run each chosen scenario on a daemon of its own, and print its lines."""
    args = options(description, [scenario.__name__ for scenario in scenarios])
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_240), most))
    with arena(args) as (new_rig, _):
        for scenario in scenarios:
            if scenario.__name__ in args.scenarios:
                rig = new_rig("qcr-warm")
                rig.prepare()
                with rig.sample():
                    for line in scenario(rig, lambda size: max(FEW, round(size * args.scale))):
                        print(line, flush=True)


if __name__ == "__main__":
    measure(__doc__, [streaming, history, stored, attach, followers, idle])
