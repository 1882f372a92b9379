"""Run checks on labelled outputs, as an ordinary stored run."""

from __future__ import annotations

from dataclasses import replace

from ..gates import calibration
from ..inputs import values
from ..records.studies import Calibration
from ..repository.stored_run import DecidedRun
from . import plan
from .loading import LoadedSuite
from .options import Options


def run(target: LoadedSuite, options: Options, minimum_kappa: float) -> tuple[DecidedRun, Calibration]:
    values.number(minimum_kappa, "--minimum-kappa", -1, 1)
    made = plan.start(target, replace(options, provider="recorded", samples=1, reducer="all"))
    return made, calibration.measure(made.id, made.stored.results(), minimum_kappa)
