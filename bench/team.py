"""A team of 50: its memory at work, and how long mail takes to wake a teammate."""

import os
import statistics
import sys
import time

import procs
import transcript
import wire
from race import arena, common_options
from rig import TIMEOUT, Rig, RunFailed, await_answer, marker
from scripted_model import Script

TEAMMATES, READS, SYNCS = 50, 5, 50


def finish(rig: Rig, script: Script, child: procs.Child, expected: str) -> None:
    """Wait for the lead's run, and check that each of its calls gave the expected result."""
    if not child.exited.wait(TIMEOUT) or child.status or not script.finished:
        raise RunFailed(f"exit {child.status}: {child.text()[-400:]}")
    results = transcript.tool_results(script.requests[-1].body)[-len(script.calls) :]
    if rig.model.side_requests or not all(expected in result for result in results):
        raise RunFailed(f"{len(rig.model.side_requests)} stray requests; {str(results)[:400]}")


def memory(rig: Rig) -> float:
    """MiB for the daemon and the lead's client, with every teammate in the middle of a reply."""
    reads = rig.read_calls()[:READS]
    teammates = [rig.model.play(Script(reads, hold=True)) for _ in range(TEAMMATES)]
    spawns: list[tuple[str, wire.Json]] = [
        ("SpawnTeammate", {"name": f"mate{number}", "prompt": teammate.prompt})
        for number, teammate in enumerate(teammates)
    ]
    # Its requests name every teammate's token, and the script that is played last wins.
    lead = Script(spawns)
    child = rig.launch(lead)
    for script in (lead, *teammates):
        await_answer(script, child)
    time.sleep(1)
    mib = procs.pss_mib()
    for teammate in teammates:
        teammate.release.set()
        if marker(READS - 1) not in transcript.tool_results(teammate.requests[-1].body)[-1]:
            raise RunFailed("a teammate did not read its files")
    finish(rig, lead, child, "Spawned")
    return mib


def wake(rig: Rig, number: int) -> float:
    """Seconds from the end of the reply that sends mail to the start of its reader's request."""
    reader = rig.model.play(Script())
    lead = Script([("SendMessage", {"to": f"mate{number}", "content": reader.prompt})])
    finish(rig, lead, rig.launch(lead, rig.agent.resume), "Message sent")
    if not reader.finished:
        raise RunFailed(f"mate{number} was not woken")
    return reader.requests[0].arrived - lead.requests[0].ended


def syncs(rig: Rig) -> list[float]:
    """Seconds to write and sync one page, on the database's disk."""
    seconds = []
    with (rig.root / "synced").open("wb", buffering=0) as file:
        for _ in range(SYNCS):
            started = time.monotonic()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            seconds.append(time.monotonic() - started)
    return seconds


def main() -> None:
    args = common_options(__doc__).parse_args([*sys.argv[1:], "--agents", "qcr-cold"])
    with arena(args) as (new_rig, _):
        rig = new_rig("qcr-cold")
        rig.env["QCR_EXPERIMENTAL_AGENT_TEAMS"] = "1"
        rig.prepare()
        with rig.sample():
            print(f"Memory, a lead and {TEAMMATES} teammates mid-turn: {memory(rig):.1f} MiB")
            wakes = [wake(rig, number) for number in range(TEAMMATES)]
            reads = Script(rig.read_calls())
            rig.run(reads)
        mail, read, sync = (
            statistics.median(seconds) * 1e3 for seconds in (wakes, reads.overheads(), syncs(rig))
        )
        print(f"Mail to an idle teammate: {mail:.2f} ms (slowest {max(wakes) * 1e3:.2f} ms)")
        print(f"A read step: {read:.2f} ms; a disk sync: {sync:.2f} ms")
        print(f"Mail over a read step plus a sync: {mail / (read + sync):.2f}")


if __name__ == "__main__":
    main()
