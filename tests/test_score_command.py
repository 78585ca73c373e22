"""`score` and `convert`, and how commands treat `--output`."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from dst_jax import corpora
from dst_jax.main import main

NORTH, MONDAY = {"hotel-area": "north"}, {"hotel-book day": "monday"}


def record(name, *states):
    turns = [{"system": "", "user": f"Turn {number}, café", "state": state} for number, state in enumerate(states)]
    return {"id": name, "turns": turns}


GOLD = [record("SNG01", NORTH, NORTH | MONDAY), record("MUL02", {"taxi-leaveat": "dontcare"})]


@pytest.fixture(autouse=True)
def gold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "gold.jsonl", *GOLD)


def write(path, *records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


@pytest.fixture
def run(capfd):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capfd.readouterr()

    return run


@pytest.fixture
def scores(run):
    def scores(predictions, *flags, gold="gold.jsonl"):
        return json.loads(run("score", f"--gold={gold}", f"--predictions={predictions}", "--json", *flags).out)

    return scores


def test_dialogues_are_matched_by_id_in_any_spelling_and_order(tmp_path, run, scores):
    path = write(tmp_path / "p.jsonl", record("mul02.json", {}), record("sng01", NORTH, NORTH | MONDAY))
    assert scores(path)["joint_goal_accuracy"] == 2 / 3
    assert scores(path)["slot_accuracy"] == pytest.approx(89 / 90)
    table = run("score", "--gold=gold.jsonl", f"--predictions={path}").out
    assert "66.67%  95% interval 0.00% to 100.00%" in table
    assert scores(path)["signature"] in table


def test_multiwoz_evaluations_format_is_read_with_its_own_names(tmp_path, run, scores):
    north = {"response": "", "state": {"hotel": {"area": "north", "stars": "not mentioned"}}}
    predictions = {
        "sng01": [north, {"state": {"hotel": {"area": "north", "day": "monday"}}}],
        "mul02": [{"state": {"taxi": {"leave": "don't care"}}}],
    }
    path = tmp_path / "p.json"
    path.write_text("\ufeff" + json.dumps(predictions, indent=2), encoding="utf-8")
    assert scores(path) == scores("gold.jsonl")
    run("convert", f"--data={path}", "--output=p.jsonl")
    with zipfile.ZipFile("p.zip", "w") as archive:
        archive.write("p.json")
    assert scores("p.jsonl") == scores("p.zip") == scores("gold.jsonl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOLD[:1], "no predictions for 1 of 2 gold dialogues: 'MUL02'"),
        ([*GOLD, GOLD[0]], "line 3: the id 'SNG01' is already used at line 1"),
        ([*GOLD, record("sng01.json", {}, {})], "'SNG01' and 'sng01.json' name the same dialogue"),
        ([record("SNG01", {}), GOLD[1]], "dialogue 'SNG01': 2 turns, but 1 predicted"),
        ([GOLD[0], record("MUL02", {}, {})], "dialogue 'MUL02': 1 turns, but 2 predicted"),
        ([{"id": "SNG01", "turns": GOLD[0]["turns"][:1] * 2}, GOLD[1]], "turn 2 has the text of gold turn 1"),
        ([record("SNG01", {}, None), GOLD[1]], "dialogue 'SNG01': turn 2: no \"state\""),
        ('{"mul02": [{"state": {}}], "mul02": [{"state": {}}]}', "dialogue 2 ('mul02'): the dialogue occurs twice"),
        ('{"mul02": [{"response": "Hello"}]}', "turn 1: the key 'state' is missing"),
        ('{"mul02": [{"state": {"taxi": "now"}}]}', 'turn 1: "taxi" must be an object'),
        ('{"mul02": [{"state": {"taxi": {"leave": "1", "leaveAt": "2"}}}]}', "'taxi-leaveat' occurs twice"),
        ('{"mul02": []}', "a list of at least one turn"),
        ('{"mul02": [{"state": {', "cut off"),
        ("", "holds no dialogues"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, run, content, message):
    path = tmp_path / "p.json"
    path.write_text(content) if isinstance(content, str) else write(path, *content)
    output = run("score", "--gold=gold.jsonl", "--predictions=p.json", status=1)
    assert output.out == ""
    assert output.err.startswith("dst-jax: error: p.json: ")
    assert message in output.err


def test_unlabelled_gold_is_named(tmp_path, run):
    write(tmp_path / "bare.jsonl", record("SNG01", None))
    error = run("score", "--gold=bare.jsonl", "--predictions=gold.jsonl", status=1).err
    assert "bare.jsonl: dialogue 'SNG01': turn 1" in error


def test_likely_causes_of_a_low_score_get_a_warning(tmp_path, run, scores):
    odd = record("SNG01", NORTH | {"hotel-stars": "none"}, NORTH | {"hotel-day": "monday"})
    path = write(tmp_path / "p.jsonl", odd, GOLD[1], record("MUL03", {}))
    warnings = run("score", "--gold=gold.jsonl", f"--predictions={path}").err
    for expected in "no gold labels: 'MUL03'", "count as wrong: 'hotel-day'", "--match=multiwoz", "hotel-stars=none":
        assert expected in warnings
    assert scores(path)["joint_goal_accuracy"] == 1 / 3
    assert scores(path, "--match=multiwoz")["joint_goal_accuracy"] == 1
    plain = write(tmp_path / "plain.jsonl", GOLD[0], record("MUL02", {}))
    assert run("score", "--gold=gold.jsonl", f"--predictions={plain}").err == ""


def test_the_signature_names_the_split_that_was_read(tmp_path, scores):
    for folder, names in {"both": ("dev", "test"), "only": ("dev",), "plain": ("part",)}.items():
        (tmp_path / folder).mkdir()
        for name in names:
            write(tmp_path / folder / f"{name}.jsonl", *GOLD)
    for gold, flags, expected in [
        ("both", (), "corpus:both|split:test|"),
        ("both", ("--split=dev",), "corpus:both|split:dev|"),
        ("only", (), "corpus:only|split:dev|"),
        ("plain", (), "corpus:plain|split:all|"),
        ("gold.jsonl", (), "corpus:gold|split:all|"),
    ]:
        for predictions in "gold.jsonl", "both", "plain":
            assert scores(predictions, *flags, gold=gold)["signature"].startswith(expected)


SERVICE = {"service_name": "pizza", "intents": [{"required_slots": ["size"], "optional_slots": {"a": "", "b": ""}}]}


@pytest.mark.parametrize(
    "schema",
    [
        "pizza-size\r\n\r\npizza-a\r\npizza-b\r\n",
        '["pizza-size", "pizza-a", "pizza-b"]',
        '{"format_version": 1, "slots": ["pizza-size", "pizza-a", "pizza-b"]}',
        '{"pizza-size": ["big"], "pizza-a": [], "pizza-b": []}',
        '{"informable": {"request": [], "pizza-size": [], "pizza-a": [], "pizza-b": []}}',
        json.dumps([SERVICE]),
        json.dumps(record("d", {"pizza-size": "big", "pizza-a": "1"}, {"pizza-b": "2"})),
    ],
)
def test_a_schema_sets_the_slots_that_slot_accuracy_counts(tmp_path, scores, schema):
    write(tmp_path / "gold.jsonl", record("d", {"pizza-size": "big"}))
    path = write(tmp_path / "p.jsonl", record("d", {}))
    (tmp_path / "schema").write_text(schema)
    assert scores(path)["slot_accuracy"] == 0
    assert scores(path, "--schema=schema")["slot_accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("schema", "message"),
    [("woz2", "woz2: the gold states set 'hotel-area'"), ("woz", "Did you mean 'woz2'?"), ("bad", "bad: a slot's")],
)
def test_a_schema_that_does_not_fit_is_refused(tmp_path, run, schema, message):
    (tmp_path / "bad").write_text("[1]")
    assert message in run("score", "--gold=gold.jsonl", "--predictions=gold.jsonl", f"--schema={schema}", status=1).err


def test_convert_writes_the_same_to_a_file_and_to_standard_output(tmp_path, run):
    printed = run("convert", "--data=gold.jsonl").out
    assert list(map(json.loads, printed.splitlines())) == GOLD
    (tmp_path / "link.jsonl").symlink_to("out.jsonl")
    for output in "link.jsonl", os.devnull:
        assert run("convert", "--data=gold.jsonl", f"--output={output}").out == ""
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("convert --data=gold.jsonl --output=./gold.jsonl", "would overwrite a file of --data"),
        ("convert --data=gold.jsonl --output=link", "would overwrite a file of --data"),
        ("convert --data=linked --output=gold.jsonl", "would overwrite a file of --data"),
        ("report --data=gold.jsonl --predictions=p --output=p", "would overwrite a file of --predictions"),
        ("report --data=gold.jsonl --against=p --output=p", "would overwrite a file of --against"),
        ("predict --data=gold.jsonl --model=. --output=p", "would overwrite a file of --model"),
        ("convert --data=gold.jsonl --output=linked", "this is a folder"),
        ("convert --data=gold.jsonl --output=absent/out", "the folder absent does not exist"),
    ],
)
def test_output_never_replaces_an_input(tmp_path, gold, run, arguments, message):
    before, predictions = gold.read_bytes(), write(tmp_path / "p", *GOLD)
    (tmp_path / "linked").mkdir()
    for link in "link", "linked/test.jsonl":
        (tmp_path / link).symlink_to(gold)
    assert message in run(*arguments.split(), status=1).err
    assert gold.read_bytes() == predictions.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, run, monkeypatch):
    def fill_the_disk(_, stream):
        stream.write("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(corpora, "write_jsonl", fill_the_disk)
    (tmp_path / "out").write_text("old")
    assert "No space left on device: 'out'" in run("convert", "--data=gold.jsonl", "--output=out", status=1).err
    assert (tmp_path / "out").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"gold.jsonl", "out"}


def test_commands_without_a_model_import_no_jax():
    script = """if True:
        import contextlib, sys
        from dst_jax.main import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        assert main(["score", "--gold=gold.jsonl", "--predictions=gold.jsonl", "--schema=multiwoz21_star"]) == 0
        assert main(["convert", "--data=gold.jsonl"]) == 0
        assert "matplotlib" not in sys.modules
        assert main(["report", "--data=gold.jsonl", "--predictions=gold.jsonl", "--output=report.html"]) == 0
        assert not {"jax", "flax", "tensorflow_datasets"} & sys.modules.keys()
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


def test_published_scores_are_reproduced(real_data, scores):
    pair = real_data / "predictions"
    found = scores(pair / "t5_attraction_predicted.jsonl", gold=pair / "t5_attraction_gold.jsonl")
    names = "joint_goal", "slot", "average_goal", "relative_slot", "flexible_goal"
    assert [round(100 * found[f"{name}_accuracy"], 2) for name in names] == [33.47, 96.54, 24.57, 18.26, 64.99]


def test_a_real_multiwoz_evaluation_file_is_scored_whole(real_data, scores):
    schema = f"--schema={real_data / 'multiwoz22/schema.json'}"
    found = scores(real_data / "predictions/ubar.json", schema, gold=real_data / "multiwoz21_star/mwz2.1.zip")
    assert (found["dialogues"], found["turns"]) == (999, 7368)
    assert "|slots:30." in found["signature"]
    assert found["slot_f1"] > 0.8  # Without its slots' names converted, a third of its values would be lost.


def test_gold_labels_with_predictions_beside_them_never_score_as_perfect(tmp_path, run):
    both = [each | {"turns": [turn | {"predicted_state": {}} for turn in each["turns"]]} for each in GOLD]
    error = run("score", "--gold=gold.jsonl", f"--predictions={write(tmp_path / 'p.jsonl', *both)}", status=1).err
    assert 'p.jsonl: "state" holds the gold labels. If the predictions are in "predicted_state"' in error
    assert "gold labels themselves" in run("score", "--gold=gold.jsonl", "--predictions=gold.jsonl").err
