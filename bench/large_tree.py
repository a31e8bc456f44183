"""qcr's tools on 50,000 files, beside ripgrep and `git status`."""

import shutil
import statistics
import sys
from pathlib import Path

import procs
import transcript
from race import arena, common_options
from rig import Rig, RunFailed
from scripted_model import Script

FILES, RUNS = 50, 9
GIT = "git -c user.name=bench -c user.email=bench@localhost"


def plant(rig: Rig, directories: int, real: Path | None) -> None:
    if real:
        shutil.copytree(real, rig.project / "real", ignore=shutil.ignore_patterns(".git"))
    text = "".join(f"let value_{n} = compute({n});\n" for n in range(50))
    for directory in range(directories):
        path = rig.project / f"crate{directory % 25}/module{directory}"
        path.mkdir(parents=True)
        for file in range(FILES):
            (path / f"file{file}.rs").write_text(text)
        (path / f"needle{directory % RUNS}.md").write_text(f"needle{directory % (RUNS * 25)}x\n")
    timed(rig, f"git init -q && git add -A && {GIT} commit -qm tree && sync && sleep 2")


def timed(rig: Rig, command: str) -> float:
    child = procs.spawn(["sh", "-c", command], rig.env, rig.project, rig.root / "command.log")
    child.exited.wait()
    if child.status:
        raise RunFailed(f"{command}: {child.text()[-400:]}")
    return child.ended - child.started


def steps(rig: Rig, kind: str, argument: str, expected: str) -> list[float]:
    """Seconds for each whole step. Each has its own argument, or it would count as a loop."""
    script = Script([(kind, argument.format(run)) for run in range(RUNS)])
    rig.launch(script).exited.wait()
    results = transcript.tool_results(script.requests[-1].body)
    if len(results) != RUNS or not all(expected in result for result in results):
        raise RunFailed(f"{kind}: {str(results)[:400]}")
    return script.overheads()


def compare(rig: Rig, name: str, ours: list[float], command: str) -> None:
    theirs = statistics.median(timed(rig, command.format(run)) for run in range(RUNS))
    median = statistics.median(ours)
    print(f"{name}: {median * 1e3:.0f} ms; {command}: {theirs * 1e3:.0f} ms; {median / theirs:.2f}")


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--directories", type=int, default=1_000, help=f"of {FILES} files each")
    parser.add_argument("--real", type=Path, help="a real source tree to add to them")
    args = parser.parse_args([*sys.argv[1:], "--agents", "qcr-cold"])
    with arena(args) as (new_rig, _):
        rig, rg = new_rig("qcr-cold"), "rg --hidden -g '!.git'"
        plant(rig, args.directories, args.real)
        with rig.sample():
            compare(rig, "Grep", steps(rig, "grep", "needle{}x", ".md"), f"{rg} -n needle{{}}x .")
            globs = steps(rig, "glob", "**/needle{}.md", ".md")
            compare(rig, "Glob", globs, f"{rg} --files -g 'needle{{}}.md'")
            first, *later = steps(rig, "shell", "touch new{}; echo made", "made")
            print(f"First checkpoint: {first:.1f} s")
            # A command is recorded before and after it runs.
            compare(rig, "Checkpoint", [step / 2 for step in later], "git status")


if __name__ == "__main__":
    main()
