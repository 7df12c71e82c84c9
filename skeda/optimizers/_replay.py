"""Resuming a run from its journal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skeda.journal._journal import Journal, Kind, Step
from skeda.optimizers._run import Hooks, Run

#: Results that cannot be replayed reach the search in batches of about this many.
DATA_BATCH = 4096

#: Starts the optimizer afresh, with this generator and this budget.
Starter = Callable[[np.random.Generator, int | None], Run]


def resume(
    journal: Journal, start: Starter, hooks: Hooks, wanted: dict[str, Any], any_seed: bool
) -> Run:
    """Bring a fresh optimizer to where the journal ends.

    If the journal's latest search was the wanted one, and proposes the recorded points again, the
    run goes on exactly as an unbroken one would. Otherwise a new search begins from all results,
    and the journal notes that, so that the next resume is exact again.
    """
    if (last := journal.last_beginning()) is not None:
        step_id, stored = last
        is_wanted = stored["optimizer"] == wanted["optimizer"] and (
            any_seed or stored["seed"] == wanted["seed"]
        )
        if is_wanted and (run := _replay(journal, start, hooks, step_id, stored)) is not None:
            return run
    run = _replay(journal, start, hooks, journal.n_rows("steps") + 1, wanted)
    assert run is not None  # with no step to repeat, none can differ
    journal.add_step(Kind.BEGIN, run.settings() | wanted)
    return run


def _replay(
    journal: Journal, start: Starter, hooks: Hooks, beginning: int, settings: dict[str, Any]
) -> Run | None:
    """Take the steps before the beginning as data, and repeat the others. None if they differ."""
    # The seed alone would propose again what it proposed the first time.
    seed = settings["seed"] if beginning == 1 else [settings["seed"], beginning]
    run = start(np.random.default_rng(seed), settings.get("max_evals"))
    for step in journal.steps():
        if step.id < beginning:
            _take_as_data(run, hooks, step)
        elif step.id == beginning:
            run.learn(hooks, is_timely=False)
        elif not _repeat(run, hooks, step):
            return None
        run.tidy()
    if run.batch is None:
        run.learn(hooks, is_timely=False)
    run.journal = journal
    return run


def _take_as_data(run: Run, hooks: Hooks, step: Step) -> None:
    run.apply(step.settings | {"max_evals": run.context.max_evals})
    if step.kind in (Kind.GUESSES, Kind.TELL):
        are_guesses = step.kind is Kind.GUESSES
        run.note_users_points(step.asked if are_guesses else step.told, are_guesses)
    add = run.table.add_in_place_of_pending if step.kind is Kind.GUESSES else run.table.add_pending
    asked = add(step.asked)
    if step.kind is Kind.START:
        run.note_started(asked)
    if len(step.told):
        run.record(
            run.table.place(step.told) if step.kind is Kind.TELL else asked[step.places],
            step.outcomes,
        )
    if run.table.n_results - run.n_learned >= DATA_BATCH:
        run.learn(hooks, is_timely=False)


def _repeat(run: Run, hooks: Hooks, step: Step) -> bool:
    """Take a step again; tell whether the search proposed what it had before."""
    run.apply(step.settings)
    if step.kind is Kind.TELL:
        run.tell(hooks, step.told, step.outcomes)
        return True
    if step.kind in (Kind.ASK, Kind.START):
        ask = run.ask if step.kind is Kind.ASK else run.start
        return np.array_equal(run.table.rows(ask(hooks, len(step.asked))), step.asked)
    if step.kind is Kind.GUESSES:
        run.open_guesses(hooks, step.asked)
    else:
        run.open_batch(hooks, len(step.asked))
    assert run.batch is not None
    if not np.array_equal(run.table.rows(run.batch), step.asked):
        return False
    if len(step.told):
        run.record(run.batch[step.places], step.outcomes)
    if len(step.told) == len(step.asked):
        run.close_batch(hooks)
    return True
