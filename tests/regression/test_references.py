"""Every reference case gives the values that release 0.1.0 gave, bit for bit."""

import pytest
from regression.cases import CASES, REFERENCES_PATH, SUBPROCESS_CASES, compute_in_subprocess
from regression.digests import read_json

REFERENCES = read_json(REFERENCES_PATH)


def test_cases_and_references_have_same_names():
    assert CASES.keys() == REFERENCES.keys()


@pytest.mark.parametrize("case_name", [name for name in CASES if name not in SUBPROCESS_CASES])
def test_case_matches_reference(case_name):
    assert CASES[case_name]() == REFERENCES[case_name]


def test_subprocess_cases_match_references():
    expected = {name: REFERENCES[name] for name in SUBPROCESS_CASES}
    assert compute_in_subprocess(SUBPROCESS_CASES) == expected
