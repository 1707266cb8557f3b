"""Other people's real files, which lie beside the repository when they are there at all."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CORPUS = REPOSITORY.parent / "shared" / "corpus"


def corpus_files(pattern):
    """For parametrizing: the files that match, or none in a clone without the corpus."""
    return sorted(CORPUS.glob(pattern))
