"""When the configs change the learning rate, check on dev and stop."""

import pytest

from dst_jax.config import load_config
from dst_jax.training.plan import Plan, Progress


def test_the_papers_rate_halves_on_a_plateau_and_training_stops_after_six_epochs():
    plan, progress = Plan(load_config("paper/htsi"), steps_per_epoch=10), Progress(step=1500)
    rates = []
    for loss in 5, 4, 4.5, 3, *[3.5] * 6:
        assert not plan.out_of_patience(progress)
        progress.record_check(-loss)
        rates.append(plan.learning_rate(progress))
    assert rates == pytest.approx([1e-3, 1e-3, 5e-4, 5e-4, 2.5e-4, 1.25e-4, 1e-4, 1e-4, 1e-4, 1e-4])
    assert plan.out_of_patience(progress)
    assert plan.checks_due(Progress(step=35)) == 3
    assert plan.fraction_done(Progress(step=1000, seconds=1e9)) == 0.5


def test_the_schedule_spans_a_budget_of_minutes():
    config = load_config("htsi_scratch", {"max_minutes": 10.0})
    plan = Plan(config, steps_per_epoch=1000)
    halfway = Progress(step=500, seconds=300, examples=100_000)
    assert plan.learning_rate(halfway) == pytest.approx(config.optimizer.learning_rate / 2)
    assert plan.fraction_done(Progress(step=500, seconds=601)) == 1
    assert plan.can_afford_check(Progress(seconds=300, check_seconds=20, last_check_seconds=10))
    assert not plan.can_afford_check(Progress(seconds=300, check_seconds=45, last_check_seconds=15))
    assert plan.fraction_done(Progress(step=500, seconds=590, last_check_seconds=10)) == 1


def test_a_slow_model_in_a_short_run_is_checked_once_and_briefly():
    plan = Plan(load_config("correctable", {"max_minutes": 5.0}), steps_per_epoch=1000)
    assert not plan.can_afford_check(Progress(step=70, seconds=150, examples=1100))
    assert plan.check_size(Progress(step=140, seconds=300, examples=2200)) == 110


def test_a_budget_of_steps_ignores_the_clock():
    plan = Plan(load_config("htsi_scratch", {"max_steps": 1000}), steps_per_epoch=1)
    slow, quick = (Progress(step=250, seconds=seconds, examples=90_000) for seconds in (1e6, 1))
    assert plan.fraction_done(slow) == 0.25
    assert plan.learning_rate(slow) == plan.learning_rate(quick)
    assert plan.check_size(slow) == plan.check_size(quick)


def test_with_no_budget_a_large_corpus_trains_past_the_default_minutes():
    config = load_config("htsi_scratch", {"default_minutes": 2.0, "default_epochs": 4})
    two_minutes_in = Progress(step=2000, seconds=120)
    assert Plan(config, steps_per_epoch=100).fraction_done(two_minutes_in) == 1
    assert Plan(config, steps_per_epoch=1000).fraction_done(two_minutes_in) == 0.5
