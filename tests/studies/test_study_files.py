"""Parsing and expanding study files, and the errors for invalid ones."""

import csv
import tomllib
from collections import Counter

import pytest
from support.evolve_runs import ROOT, run_command
from support.studies import TINY, write_study_file

import evolve
from devdyn_envs import DevDynError
from evolve.runs.components import open_components
from evolve.studies.expansion import load_study
from evolve.studies.model import list_factors
from evolve.studies.shipped import THESIS_SCORES, get_table_measure, list_shipped_studies

CANONICAL_FILE = """title = "Räder"
description = '''
Two lines,
then an end.
'''
task = "TMaze"
controller = ["fixed", "growth-pruning-90"]
seeds = 2
grid.env_args.pace = [1, 2]
"""


def test_groups_inherit_defaults_and_expand(tmp_path):
    text = """
        seeds = 3
        grid.env_args.pace = [1, 2]
        [[conditions]]
        controller = ["fixed", "plastic"]
        [[conditions]]
        label = "long"
        seeds = [7]
        env_args.stem_length = [280, 320]
        grid = { "controller_args.neurons" = [2, 4] }
    """
    conditions = load_study(write_study_file(tmp_path, text)).conditions
    assert [(condition.label, condition.seeds) for condition in conditions] == [
        *((f"{name}, pace={pace}", [0, 1, 2]) for name in ("fixed", "plastic") for pace in (1, 2)),
        *((f"long, pace={pace}, neurons={count}", [7]) for pace in (1, 2) for count in (2, 4)),
    ]
    last = conditions[-1].config
    assert last.env_args == {"maze_time": 15, "stem_length": [280, 320], "pace": 2}
    assert (last.controller, last.controller_args, last.generations) == (
        "plastic",
        {"neurons": 4},
        4,
    )


def test_group_value_overrides_inherited_axis_and_claims_match_labels(tmp_path):
    text = """
        grid.env_args.pace = [1, 2]
        conditions = [{label = "fast", env_args.pace = 5}, {label = "default"}]
        [[claims]]
        text = ""
        expect = "higher"
        first = {label = "fast", controller = "Plastic"}
        second = {label = "default"}
    """
    study = load_study(write_study_file(tmp_path, text, "迷路.toml"))
    assert [condition.config.env_args["pace"] for condition in study.conditions] == [5, 1, 2]
    assert [condition.matches(study.claims[0].second) for condition in study.conditions] == [
        False,
        True,
        True,
    ]
    assert study.name == "迷路"


def test_equivalent_configs_have_same_key(tmp_path):
    def get_key(text):
        return load_study(write_study_file(tmp_path, text)).conditions[0].key

    expected = get_key('controller = "growth-pruning"')
    assert expected == get_key('controller = "growth-pruning-100"\nlabel = "x"\nenv_args.pace = 2')
    assert expected != get_key('controller = "growth-pruning-90"')


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        CANONICAL_FILE.replace("\n", "\r\n").encode("utf-16"),
        f"\n\n{CANONICAL_FILE.rstrip()}".encode(),
        CANONICAL_FILE.replace("task", "Task").replace("TMaze", "devdyn-tmaze-v0").encode(),
        CANONICAL_FILE.replace("fixed", "FIXED").replace("growth", "Growth").encode(),
        CANONICAL_FILE.replace("env_args", "Env-Args").encode(),
    ],
    ids=["notepad", "powershell", "blank lines", "task case", "controller case", "key case"],
)
def test_encoding_and_case_do_not_change_study(tmp_path, content):
    path = write_study_file(tmp_path, CANONICAL_FILE, prefix="")
    expected = load_study(path)
    path.write_bytes(content)
    assert load_study(path) == expected
    assert (expected.title, expected.description) == ("Räder", "Two lines,\nthen an end.\n")


CLAIM = 'controller = ["fixed", "plastic"]\n[[claims]]\ntext = ""\nexpect = "alike"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seads = 3", "Unknown key 'seads'. Did you mean 'seeds'"),
        ("seeds = 0", "seeds: expected a count .*, got 0"),
        ("seeds = true", "seeds: expected a list"),
        ("seeds = [1, -2]", r"seeds\[2\]: it should be greater"),
        ("seeds = [1, 1]", "seeds: the seed 1 is duplicated"),
        ("seeds = 2\nSeeds = 3", "Seeds is duplicated"),
        ("controller = []", "controller: .* at least 1"),
        ('controller = "plastik"', "Unknown controller 'plastik'. Did you mean 'plastic'"),
        ('controller = ["growth-pruning", "growth-pruning-100"]', "repeats an earlier condition"),
        ('terms = ["selection-for-change"]', "selection-for-change needs"),
        ("env_args.pace = 2027-01-01", "env_args.pace: "),
        ("env_args.pace = nan", "pace=nan"),
        ("grid.pace = [1, 2]", "grid.pace: expected an axis name such as env_args.pace"),
        ("grid.env_args.pace = 1", "grid.env_args.pace: expected a non-empty list, got 1"),
        ("grid.env_args.pace = [1, -1]", "pace=-1"),
        (
            "[[conditions]]\n[[conditions]]\ncontroller_args.nurons = 2",
            r"conditions\[2\]: .*'nurons'",
        ),
        ("[[conditions]]\ngenerations = 1.5", r"conditions\[1\].generations"),
        ("[conditions]", "conditions: it should be a valid list"),
        ('[[conditions]]\ntask = "os:Env-v0"', "would import a module"),
        ("[[tests]]\nenv_args.pace = 1", r"tests\[1\].name: it is missing"),
        ('[[tests]]\nname = "a"\nenv_args.sensor_count = 4', r"tests\[1\]: This policy is for"),
        ('tests = [{name = "a"}, {name = "a"}]', "the name 'a' is duplicated"),
        (CLAIM + 'first.controller = "fixd"\nsecond.controller = "plastic"', "first: no condition"),
        (
            CLAIM + 'first.task = "TMaze"\nsecond.controller = "plastic"',
            "must select disjoint conditions",
        ),
        ("grid.env_args.maze_time = [5, 10]", "maze_time is also set to a single value"),
        (
            "optimizer_args.trials = 1000\nconditions = [{optimizer_args.population = 5000}]",
            "limit",
        ),
        ('table = "9.44"', "table: no condition"),
        ('label = "a\\u001b"', "label: expected one line"),
        ('controller = ""', "controller: String should"),
        ('seeds = "5"', "seeds: .* or a count, got the string '5'. Remove its quotes"),
        ('[[conditions]]\ngenerations = "1200"', "generations: .*integer, got the string '1200'"),
        ('[[conditions]]\ngenerations = [5, "6"]', r"generations\[2\]: .*integer"),
        ("controller = 5", "controller: it should be a valid string, got 5"),
        ('measure = "fitness"', "measure: .*'test_mean_return', got the string 'fitness'"),
        ('tests = [{name = "mean_return"}]', "name of another measure"),
        (CLAIM + "first = {}\nsecond = {}\nmargin = 0", "margin: it should be greater than 0"),
        (CLAIM.replace("alike", "lower") + "first = {}\nsecond = {}\nmargin = 1", "needs expect"),
        ("seeds\u00a0= 3", r"line 6, column 6 has a no-break space \(U\+00A0\). Replace"),
        ("seeds = 1\u202f200", "narrow no-break space"),
        ("title = “Räder”", "column 9 has a left double quotation mark.*straight quote"),
        ('title = "Räder – a”', "column 19 has a right double quotation mark"),
        ("title = 'a’", "right single quotation mark"),
        ('controller = ["fixed”, "plastic"]', "column 21 has a right double quotation mark"),
        ("env_args.pace = 1e−3", "minus sign.*hyphen"),
        ("seeds = [1，2]", "fullwidth comma.*Replace it with ','"),
        ("env_args.invert_sensors = tr\u200bue", "zero width space.*invisible"),
        ("description = '''\n“a”''' # –\ntitle = \"–\" oops", r"Expected newline .*line 8"),
        ("version = 2", "Upgrade DevDyn"),
        ("title = oops", "not valid TOML.*line 6"),
        (
            "seeds = 100000\ngrid.env_args.pace = [1, 2]",
            "limit of 1,000 conditions or 100,000 runs",
        ),
        ("\n".join(f"grid.env_args.a{index} = [1, 2, 3]" for index in range(30)), "limit"),
        ("#" * 2**20, "limit of 1,048,576 bytes"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_file_is_rejected_before_any_work(tmp_path, text, message):
    with pytest.raises(DevDynError, match=rf"study\.toml: .*{message}"):
        evolve.study(write_study_file(tmp_path, text), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_missing_task_legacy_encoding_and_missing_file_are_rejected(tmp_path):
    assert "task: this key is required" in run_command(
        "study", write_study_file(tmp_path, "seeds = 2", prefix="")
    )
    (tmp_path / "study.toml").write_bytes(f'{TINY}title = "Räder"'.encode("cp1252"))
    assert "line 6 is not Unicode" in run_command("study", tmp_path / "study.toml")
    assert "no study file" in run_command("study", tmp_path / "other.toml")


def test_shipped_tables_match_thesis_cells_and_run_counts():
    with THESIS_SCORES.open() as file:
        published = Counter(tuple(row[:3]) for row in list(csv.reader(file))[1:])
    shipped = {}
    for study in map(load_study, list_shipped_studies().values()):
        assert study.conditions or study.templates
        for condition in study.conditions if study.table else ():
            with open_components(condition.config) as components:
                is_weighted = bool(components.task.trial.worst or components.task.trial.structure)
            assert study.measure == ("mean_return" if is_weighted else "score")
            assert study.measure == get_table_measure(study.table)
            factors = list_factors(condition.config)
            shipped[study.table, factors["task"], factors["controller"]] = len(condition.seeds)
    assert shipped == published and len(shipped) == 36


def test_measure_defaults_to_test_fitness_or_table_measure(tmp_path):
    assert load_study(write_study_file(tmp_path, "")).measure == "test_fitness"
    assert load_study(write_study_file(tmp_path, 'table = "9.4"')).measure == "score"


def test_shipped_studies_declare_measure():
    for path in [*list_shipped_studies().values(), *ROOT.glob("benchmarks/studies/*.toml")]:
        assert tomllib.loads(path.read_text("utf-8")).keys() & {"measure", "templates"}, path


def test_schedule_that_ends_before_full_task_warns(tmp_path, recwarn):
    load_study(write_study_file(tmp_path, "schedule.pace = [[0, 1], [2, 2]]"))
    assert not [warning for warning in recwarn if "schedule" in str(warning.message)]
    file = write_study_file(tmp_path, "schedule.pace = [[0, 1], [8, 2]]")
    with pytest.warns(UserWarning, match=r"generations=4 .* pace=1\.5 instead of 2"):
        evolve.study(file, tmp_path / "out", dry_run=True, progress=False)


def test_design_uses_released_keys(tmp_path):
    (condition,) = load_study(write_study_file(tmp_path, "")).model_dump()["conditions"]
    assert condition.keys() >= {"recipe", "block", "block_label", "listed"}
