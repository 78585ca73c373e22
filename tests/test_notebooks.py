"""The notebooks' cells, run at a tiny size."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from training_runs import hasty_compilation  # noqa: F401

from dst_jax.config import check_config, load_config

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
TINY = {"max_steps": 2, "eval_dialogues": 4, "dev.checks": 1, "optimizer.name": "adam"}
TINY_HTSI = {"model.width": 16, "model.heads": 1, "model.feed_forward_width": 16, "model.encoder_layers": 1}
TINY_HTSI |= {"start_from": None}
TINY_CORRECTABLE = {"backbone.name": None, "slot_encoder": None, "model.history_tokens": 64}
TINY_CORRECTABLE |= {"scratch.width": 16, "scratch.encoder_layers": 1, "scratch.decoder_layers": 1}
TINY_CORRECTABLE |= {"model.detector_width": 16, "model.detector_feed_forward_width": 16, "model.detector_layers": 1}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs all cells but the one that installs, and calls `shrink` on the variables after the parameters' cell."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    variables = {"plots": 0}

    def show():
        plt.gcf().canvas.draw()
        plt.close()
        variables["plots"] += 1

    def run(name, shrink=None):
        for cell in json.loads((NOTEBOOKS / f"{name}.ipynb").read_bytes())["cells"]:
            tags = cell["metadata"].get("tags", ())
            if cell["cell_type"] == "code" and "install" not in tags:
                exec(compile("".join(cell["source"]), f"{name}, {cell['id']}", "exec"), variables)
            if "parameters" in tags:
                shrink(variables)
        return variables

    monkeypatch.setattr(plt, "show", show)
    yield run
    if "server" in variables:
        variables["server"].kill()


def test_quick_start(run):
    variables = run("quick_start")
    assert (variables["state"]["hotel-area"], variables["plots"]) == ("north", 2)


def test_your_own_data_and_the_papers(run):
    variables = run("your_own_data", lambda variables: variables.update(SETTINGS=TINY | TINY_HTSI))
    assert list(variables["answer"]["confidence"]) == ["crust", "size", "topping"]
    assert (variables["server"].returncode, variables["plots"]) == (0, 1)

    def take_up_that_run(variables):
        """Training compiles for longer than all else here takes, so the papers' own runs are only looked over."""
        for config, changes in variables["RUNS"].values():
            check_config(load_config(f"{config}:{variables['CORPUS']}", changes | variables["SETTINGS"]))
        variables.update(CORPUS="", DATA=["held_in.jsonl"], WORKDIR="runs", RUNS={"orders": ("htsi", {})})
        variables.update(SETTINGS=TINY | TINY_HTSI)

    variables = run("papers", take_up_that_run)
    assert (variables["scores"]["orders"]["dialogues"], variables["plots"]) == (4, 1 + 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "plots"), [("DST-HTSI", TINY_HTSI, 3), ("Correctable-DST", TINY_CORRECTABLE, 1)]
)
def test_the_papers_own_models(run, name, sizes, plots):
    def shrink(variables):
        variables.update(CORPUS="", SETTINGS=TINY | sizes, RUNS={name: variables["RUNS"][name]})

    variables = run("papers", shrink)
    assert (variables["scores"][name]["dialogues"], variables["plots"]) == (4, plots)
