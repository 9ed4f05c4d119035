"""``python -m benchmarks.doc_videos``: write the GIFs of the README and of docs/videos.md."""

from functools import partial

import evolve
from benchmarks.timing import ROOT

IMAGES_DIRECTORY = ROOT / "docs" / "images"
TASK = "DevDyn-RewardTMaze-v0"


def main() -> None:
    record = partial(
        evolve.record, env=TASK, env_args={"rounds": 14}, network=False, progress=False
    )
    record(
        TASK,
        path=IMAGES_DIRECTORY / "learning.gif",
        labels=["An evolved robot finds the reward"],
        caption="When the reward moves (the amber bar), it errs once and then adapts.",
        every=1,
    )
    record(
        [TASK, "random"],
        path=IMAGES_DIRECTORY / "comparison.gif",
        caption="The shipped champion and a random policy, with one seed.",
        theme="light",
        every=3,
    )


if __name__ == "__main__":
    main()
