"""Tests of single cases: ``each_case`` and ``load_cases``."""
