"""A treebank's labelled words as vectors."""

from collections.abc import Sequence

import numpy as np

from explorer.data.conllu_files import Sentence, Word
from explorer.engine import states
from explorer.models import device, store
from explorer.models.files import ModelFiles
from explorer.runtime import cache
from explorer.runtime.progress import stage

_SENTENCES_PER_STEP = 250


def word_vectors(
    files: ModelFiles, sentences: Sequence[Sentence], layer: int
) -> tuple[np.ndarray, list[Word]]:
    """The mean of each labelled word's tokens, [word, neuron], and the words that have any."""
    parts, kept = [], []
    with stage(f"Embedding words with {files.label}", len(sentences), "sentence") as advance:
        for start in range(0, len(sentences), _SENTENCES_PER_STEP):
            step = sentences[start : start + _SENTENCES_PER_STEP]
            words = [[word for word in sentence.words if word.labels] for sentence in step]
            texts = [(s.text, [w.span for w in ws]) for s, ws in zip(step, words, strict=True)]
            part = cache.remember_arrays(
                cache.key("treebank words", files.revision, layer, texts),
                lambda: _embed(files, texts, layer),  # noqa: B023
            )
            parts.append(part["vectors"])
            every = [word for sentence in words for word in sentence]
            kept += [word for word, found in zip(every, part["found"], strict=True) if found]
            advance(len(step))
    return np.concatenate(parts), kept


@device.work()
def _embed(
    files: ModelFiles, texts: list[tuple[str, list[tuple[int, int]]]], layer: int
) -> cache.Arrays:
    model = store.get(files)
    pairs = [states.word_reading(model, model.tokenizer.encode(t), spans) for t, spans in texts]
    readings, found = zip(*pairs, strict=True)
    vectors = states.read(model, readings, [layer])[0]
    return {"vectors": vectors.cpu().numpy(), "found": np.concatenate(found)}
