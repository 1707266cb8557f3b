"""The garbage collector's pace, for any process that holds an engine."""

import gc


def tune_garbage_collector() -> None:
    """The heap is large, long-lived and nearly free of cycles, so the default pace spends much and finds little."""
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)
