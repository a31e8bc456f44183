"""What a step and a streamed answer cost through each door, beside `qcr -p`."""

import contextlib
import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import procs
from agents import Argv
from race import arena, common_options, race
from report import Report
from rig import TIMEOUT, Rig, RunFailed
from scripted_model import Script
from wire import Json

BASELINE = "qcr -p"
LIMIT = 1.5
METRICS = ["read step: mean ms", "shell step: mean ms", "stream: response to exit ms"]

# A door sends one prompt and returns the raw lines of its answer, which are parsed off the clock.
Send = Callable[[Script], list[bytes]]


@contextlib.contextmanager
def acp(rig: Rig) -> Iterator[Send]:
    argv, pipe = [str(rig.agent.program), "acp"], subprocess.PIPE
    # In a session of its own, as `qcr -p` is: Linux shares the CPU out among sessions.
    with subprocess.Popen(
        argv, env=rig.env, cwd=rig.project, stdin=pipe, stdout=pipe, start_new_session=True
    ) as agent:

        def ask(method: str, params: Json) -> list[bytes]:
            assert agent.stdin and agent.stdout
            agent.stdin.write(json.dumps(_request(method, params)).encode() + b"\n")
            agent.stdin.flush()
            lines = []
            for line in agent.stdout:
                lines.append(line)
                if b'"id":1,' in line[:40]:
                    return lines
            raise RunFailed(f"qcr acp left during {method}")

        ask("initialize", {"protocolVersion": 1})
        made = json.loads(ask("session/new", {"cwd": str(rig.project), "mcpServers": []})[-1])
        if "error" in made:
            raise RunFailed(str(made))
        yield lambda script: ask(
            "session/prompt", made["result"] | {"prompt": [{"type": "text", "text": script.prompt}]}
        )


def acp_text(message: Json) -> str:
    update = message.get("params", {}).get("update", {})
    return update["content"]["text"] if update.get("sessionUpdate") == "agent_message_chunk" else ""


@contextlib.contextmanager
def a2a(rig: Rig) -> Iterator[Send]:
    def body(script: Script) -> Json:
        message = {"messageId": script.uid, "role": "ROLE_USER", "parts": [{"text": script.prompt}]}
        return _request("SendStreamingMessage", {"message": message})

    with _listener(rig, "/a2a", body) as send:
        yield send


def a2a_text(message: Json) -> str:
    artifact = message.get("result", {}).get("artifactUpdate", {}).get("artifact", {})
    return "".join(part.get("text", "") for part in artifact.get("parts", []))


@contextlib.contextmanager
def agui(rig: Rig) -> Iterator[Send]:
    def body(script: Script) -> Json:
        message = {"id": script.uid, "role": "user", "content": script.prompt}
        return {"threadId": script.uid, "runId": script.uid, "messages": [message]}

    with _listener(rig, "/ag-ui/run", body) as send:
        yield send


def agui_text(event: Json) -> str:
    return event["delta"] if event["type"] == "TEXT_MESSAGE_CONTENT" else ""


def _request(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@contextlib.contextmanager
def _listener(rig: Rig, path: str, body: Callable[[Script], Json]) -> Iterator[Send]:
    served = json.loads(rig.call("serve", "--port", "0", "--json").text())
    headers = {
        "Authorization": f"Bearer {served['token']}",
        "Content-Type": "application/json",
        "A2A-Version": "1.0",
    }
    connection = http.client.HTTPConnection(served["url"].split("/")[2], timeout=TIMEOUT)

    def send(script: Script) -> list[bytes]:
        connection.request("POST", path, json.dumps(body(script)), headers)
        response = connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise RunFailed(f"HTTP {response.status}: {content[:400]!r}")
        return [line[5:] for line in content.split(b"\n") if line.startswith(b"data:")]

    with contextlib.closing(connection):
        yield send


DOORS = {"ACP": (acp, acp_text), "A2A": (a2a, a2a_text), "AG-UI": (agui, agui_text)}


class DoorRig(Rig):
    """Takes its turns through a door, and reports each as a program that printed the answer."""

    def launch(self, script: Script, args: Argv | None = None) -> procs.Child:
        connect, text = DOORS[self.name]
        with connect(self) as send:
            started = time.monotonic()
            lines = send(self.model.play(script))
            ended = time.monotonic()
        turn = procs.Child(0, started, self.root / "answer.log", ended, status=0)
        turn.output.write_text("".join(text(json.loads(line)) for line in lines))
        turn.exited.set()
        return turn


def main() -> int:
    parser = common_options(__doc__)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args([*sys.argv[1:], "--agents", "qcr-warm"])
    with arena(args) as (new_rig, versions):
        if not versions:
            return 1

        def rigs() -> list[Rig]:
            own = new_rig("qcr-warm")
            scratch, qcr = own.root.parent, own.agent.program
            doors = [
                DoorRig(own.name, args.peers.resolve(), qcr, scratch, own.model) for _ in DOORS
            ]
            for rig, name in zip([own, *doors], [BASELINE, *DOORS], strict=True):
                rig.name = name
            return [own, *doors]

        report = Report({})
        failures = sum(
            race(name, rigs(), args.runs, report) for name in ("read", "shell", "stream")
        )

    for metric in filter(report.samples.__contains__, METRICS):
        medians = {door: entry["median"] for door, entry in report.summary(metric).items()}
        print(metric)
        for door in filter(medians.__contains__, [BASELINE, *DOORS]):
            ratio = medians[door] / medians.get(BASELINE, float("nan"))
            print(
                f"  {door:8}{medians[door]:9.2f}{ratio:7.2f}x{f'  over {LIMIT}' * (ratio > LIMIT)}"
            )
    print(*report.notes, f"Load average: {max(report.load.values())}", sep="\n")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
