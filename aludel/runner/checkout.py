"""The commit that a run is made on. Where git is missing or slow, the run goes on without one."""

from __future__ import annotations

import os

from ..records.runs import Git

SECONDS = 2


def _is_in_a_checkout(folder: str) -> bool:
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            return False
        folder = os.path.dirname(folder)
    return True


def describe(folder: str) -> Git | None:
    """``dirty`` says that a tracked file differs from the commit."""
    if not _is_in_a_checkout(folder):
        return None
    from subprocess import DEVNULL, PIPE, SubprocessError, run

    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        done = run(command, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, timeout=SECONDS, check=True)
    except (OSError, SubprocessError):
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    facts = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit, branch = facts.get("branch.oid", "(initial)"), facts.get("branch.head")
    if commit == "(initial)":
        return None
    return {"commit": commit, "branch": None if branch == "(detached)" else branch, "dirty": len(lines) > len(facts)}
