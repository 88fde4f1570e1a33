"""Print the chapters in the order for running them, so that no core is left with a long one at the end."""

from pathlib import Path

# While the first of these runs, the next compile the learner, once.
LONGEST = ["experiments", "logs", "beyond", "features", "left-open", "forgetting", "acting", "card-game"]


def turn(page):
    """Return the key by which to sort a page, given its path."""
    name = Path(page).stem
    return LONGEST.index(name) if name in LONGEST else len(LONGEST), name


if __name__ == "__main__":
    print(*sorted(Path("book").glob("*.ipynb"), key=turn))
