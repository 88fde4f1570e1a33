"""When a refit comes, and whether it may be brief."""

from goei.learner.settings import Settings


def wait_for(n_trials: int, held: int, untold: float, settings: Settings) -> int:
    """Return the trials until the next refit, if nothing fails before.

    held: the trials for which the structure has not changed. It is trusted for as many again.
    untold: the trials that it takes to learn anything of the cells, which is α for each cell and action.
    """
    patience = min(max(held, int(untold)), n_trials)
    return max(settings.shortest_wait, int(settings.growth * n_trials), patience)


def has_doubled(n_trials: int, before: int) -> bool:
    """Return whether the trials have passed a power of two since there were `before` of them."""
    return n_trials.bit_length() > before.bit_length()
