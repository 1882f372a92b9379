"""Write docs/python.md from the docstrings: python -m tests.reference"""

import inspect
import re

import aludel

from .support import ROOT

HEAD = """# Python reference

Every public name. [Writing tests](writing-tests.md) shows them in use, and `help()` explains each argument.
"""

CHECKS = """## Checks

`aludel.metrics` has [a class for each type of check](metrics.md). Their base class is `Check`.
"""

# The manual's own pages have the keys of these.
DESCRIBED_ELSEWHERE = {aludel.Case: "suite-files.md#cases", aludel.Provider: "providers.md#the-spec"}


def signature(function):
    """Without annotations, which are for editors and type checkers."""
    given = inspect.signature(function)
    shown = [one for one in given.parameters.values() if one.name != "self" and not one.name.startswith("_")]
    text = str(
        given.replace(parameters=[one.replace(annotation=one.empty) for one in shown], return_annotation=given.empty)
    )
    return text.replace("<factory>", "{}")


def docstring(member):
    return re.sub(r"\n {8}", " ", inspect.getdoc(member).replace("``", "`"))


def summary(member):
    return docstring(member).partition("\n\n")[0].replace("\n", " ")


def attributes(member):
    section = docstring(member).partition("Attributes:\n")[2].partition("\n\n")[0]
    return [f"- `{name}`: {text}" for name, text in re.findall(r"(?m)^ {4}(\w+): (.*)", section)]


def methods(member):
    found = [(key, one) for key, one in vars(member).items() if inspect.isfunction(one) and key[0] != "_"]
    if member is aludel.EvaluationTestCase:
        names = ", ".join(f"`{key}`" for key, _ in found if not key.startswith("assert_"))
        return [f"{names} take the arguments of the functions below, and also go by their names."]
    return [f"- `{key}{signature(one)}`: {summary(one)}" for key, one in found]


def entry(name, member):
    if not inspect.isclass(member):
        return [f"- `{name}{signature(member)}`: {summary(member)}"]
    lines = [f"## {name}", "", summary(member), ""]
    if member in DESCRIBED_ELSEWHERE:
        return [*lines, f"It takes [these keys]({DESCRIBED_ELSEWHERE[member]}).", ""]
    return [*lines, *attributes(member), *methods(member), ""]


def page():
    names = {name: getattr(aludel, name) for name in aludel.__all__ if name != "metrics"}
    names |= {f"metrics.{name}": getattr(aludel.metrics, name) for name in aludel.metrics.__all__}
    checks = [name for name, one in names.items() if inspect.isclass(one) and issubclass(one, aludel.metrics.Check)]
    names = {name: one for name, one in names.items() if name not in checks}
    functions = [line for name, one in names.items() if not inspect.isclass(one) for line in entry(name, one)]
    classes = [line for name, one in names.items() if inspect.isclass(one) for line in entry(name, one)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([HEAD, *classes, CHECKS, "## Functions", "", *functions, ""]))


if __name__ == "__main__":
    (ROOT / "docs/python.md").write_text(page(), encoding="utf-8")
