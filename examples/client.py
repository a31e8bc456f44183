"""Send qcr a prompt, stream the answer, and ask before each call that needs a yes.

From the repository's root, with `qcr` on the PATH:

    pip install grpcio-tools
    mkdir -p target/stubs
    python -m grpc_tools.protoc -I proto --python_out=target/stubs \\
        --grpc_python_out=target/stubs proto/qcr/v1/*.proto
    PYTHONPATH=target/stubs python examples/client.py "What is in this directory?"

Ctrl-C cancels the turn.
"""

import json
import os
import subprocess
import sys

import grpc
from qcr.v1 import event_pb2 as events
from qcr.v1 import session_pb2 as api
from qcr.v1.session_pb2_grpc import SessionServiceStub


def connect() -> grpc.Channel:
    daemon = json.loads(subprocess.check_output(["qcr", "daemon", "start", "--json"]))
    options = [
        # grpcio would send the socket's path as the authority, which is no valid host name.
        ("grpc.default_authority", "localhost"),
        ("grpc.max_receive_message_length", 64 << 20),
    ]
    return grpc.insecure_channel(f"unix:{daemon['socket']}", options)


def show(text: str) -> None:
    """Print what a model or a tool wrote, without letting it control the terminal."""
    safe = (c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    print("".join(safe), end="", flush=True)


def answer(sessions: SessionServiceStub, session_id: str, question: events.Question) -> None:
    if not question.HasField("approval"):
        show("\nThe session has a question: see `qcr inbox`.\n")
        return
    approval = question.approval
    show(f"\n{approval.diff}Allow {approval.call.name} {approval.subject}? [y/N] ")
    yes = sys.stdin.readline().strip().lower() in ("y", "yes")
    decision = events.DECISION_ALLOW if yes else events.DECISION_DENY
    sessions.Answer(
        api.AnswerRequest(session_id=session_id, question_id=question.id, decision=decision)
    )


def follow(sessions: SessionServiceStub, session_id: str, after: int) -> events.TurnEnded:
    streamed: dict[int, str] = {}
    request = api.FollowRequest(session_id=session_id, after=after, deltas=True)
    for update in sessions.Follow(request):
        for event in update.events:
            if event.HasField("replied"):
                # A reply's end, or all of a quick one, comes with no delta.
                seen = streamed.pop(event.replied.attempt, "")
                show(event.replied.text.removeprefix(seen))
            elif event.HasField("asked"):
                answer(sessions, session_id, event.asked)
            elif event.HasField("call_finished"):
                show(f"\n[{event.call_finished.tool} {event.call_finished.subject}]\n")
            elif event.HasField("turn_ended"):
                return event.turn_ended
        for delta in update.deltas:
            if delta.kind == api.DELTA_KIND_TEXT:
                streamed[delta.attempt] = streamed.get(delta.attempt, "") + delta.text
                show(delta.text)
    raise ConnectionError("qcrd went away; the turn goes on when it is back")


def main() -> int:
    with connect() as channel:
        sessions = SessionServiceStub(channel)
        environment = api.Environment(variables=dict(os.environ))
        new = api.CreateSessionRequest(directory=os.getcwd(), environment=environment)
        session_id = sessions.CreateSession(new).session.id
        sent = sessions.Prompt(
            api.PromptRequest(session_id=session_id, text=" ".join(sys.argv[1:]))
        )
        try:
            end = follow(sessions, session_id, sent.after)
        except KeyboardInterrupt:
            sessions.Cancel(api.CancelRequest(session_id=session_id))
            return 130
    show(f"\n{end.reason}\n" if end.reason else "\n")
    return 0 if end.outcome == events.OUTCOME_DONE else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except grpc.RpcError as error:
        sys.exit(f"qcr: {error.details()}")
