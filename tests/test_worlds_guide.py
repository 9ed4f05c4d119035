"""The files, commands and scripts of docs/worlds.md work as typed, in an empty directory."""

import json
import re
import shlex

from support.evolve_runs import ROOT, run_interpreter

BLOCK_PATTERN = r"(?:Save this as `(\S+)`:\s+)?```(python|sh)\n(.*?)```"


def test_guide_works_as_typed(tmp_path):
    guide = (ROOT / "docs" / "worlds.md").read_text("utf-8")
    for file_name, language, text in re.findall(BLOCK_PATTERN, guide, re.DOTALL):
        if file_name:
            (tmp_path / file_name).write_text(text, encoding="utf-8")
        elif language == "python":
            run_interpreter("-c", text, cwd=tmp_path)
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "devdyn"
                run_interpreter("-m", "evolve", *arguments, cwd=tmp_path)
    # A robot that stays still scores 0.5 on the slider, and 0 in the room.
    for name, min_fitness in ("slider", 0.9), ("stepper", 0.8), ("room", 0.5):
        result = json.loads((tmp_path / "runs" / name / "result.json").read_text())
        assert result["route"] == "fused" and result["test_fitness"] > min_fitness
    assert (tmp_path / "slider.mp4").stat().st_size > 1000
