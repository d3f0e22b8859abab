"""The technical terms, and text in which they explain themselves."""

import html
import re

GLOSSARY = {
    "accuracy": "The share of test words whose value the probe gets right.",
    "activation": "One of the numbers that a model computes while it reads.",
    "aligned": "Paired as translations of each other, by SimAlign.",
    "baseline": "What the model gives without a patch.",
    "category": "A grammatical distinction, such as number or case.",
    "ceiling": "The overlap of one language with itself on another split: the most to hope for.",
    "chance": "What random choices would give.",
    "CKA": "Centred kernel alignment: 1 if two sets of vectors are arranged alike, 0 if unrelated.",
    "contrast prompt": (
        "The source prompt with another concept, as a curve of its own. The patch must beat it."
    ),
    "control": "The same measurement where there should be no effect.",
    "cue": "The words of the source prompt that should carry the answer.",
    "causal": "Reading from left to right, and predicting the next token, as GPT-2 does.",
    "effect": "The smaller of the first answer's two gains: in log-probability and in log-odds.",
    "encoder": "A model that reads a whole sentence and fills in blanks, such as mBERT.",
    "floor": "The overlap with another category in another language: the least to expect.",
    "genus": "A group of closely related languages, such as Romance.",
    "Goldfish": "Small GPT-2 models for 350 languages, each trained on one language only.",
    "head": "One of a layer's attention units, which moves information between tokens.",
    "hidden state": "The vector that stands for one token at one layer.",
    "Holm": "A correction that keeps the chance of any false finding at alpha over many tests.",
    "interval": "A range that covers the true value in 95% of samples.",
    "layer": "Layer 0 is the embedding; layer k is the output of the k-th block.",
    "lemma": "A word's dictionary form.",
    "length-matched": "Each sentence swapped for another of about the same length.",
    "log-odds": "The logarithm of an answer's probability over that of its rivals.",
    "log-probability": "The logarithm of the probability that the model gives a text.",
    "Mantel": (
        "A test of the correlation between two distance matrices that permutes whole languages."
    ),
    "map": (
        "A rotation or linear map, fitted on parallel text, from one model's states to another's."
    ),
    "matched": "Each sentence paired with its own translation.",
    "mBERT": "Multilingual BERT: one encoder, trained on Wikipedia in 104 languages.",
    "minimal pair": "Two sentences that differ in one concept, of which only one is true.",
    "nats": "Units of natural logarithm: one nat is a factor of 2.7.",
    "nearest neighbours": (
        "The ten sentences closest to a sentence; mutual ones are so on both sides."
    ),
    "neuron": "One coordinate of the hidden state.",
    "NMI": "Normalised mutual information: 1 for a perfect probe, 0 for one that knows nothing.",
    "null": "What a test takes the result to be like if there is nothing to find.",
    "p": "How often the control alone would give a result this large.",
    "patch": "Writing one prompt's hidden state into a model that is reading another.",
    "pooling": "How a sentence's token vectors become one vector.",
    "probe": "A small classifier that reads a category from hidden states.",
    "Procrustes": "The rotation that best takes one set of vectors to another.",
    "protocol": "Default: unbiased estimator, no special tokens, tests. Paper: as its authors did.",
    "random directions": "Noise as long as the source's state.",
    "residual stream": "The running sum that every layer reads from and adds to.",
    "retrieval": "How often a mapped word's nearest neighbour is its own translation.",
    "ridge": "A linear map by regularised least squares; it may stretch as well as turn.",
    "share": "A part of the whole: of the answers' probability, or of the top neurons.",
    "shuffled": "Paired at random, so that meaning cannot explain what remains.",
    "Spearman": "The correlation of ranks.",
    "split": "One of the disjoint parts of the data: train, dev or test.",
    "strength": (
        "The patch's multiplier. When replacing, 0 keeps the target's state and 1 overwrites it."
    ),
    "token": "A word or a piece of one: the unit that a model reads.",
    "treebank": "Sentences whose words are annotated with their grammar.",
    "unbiased": "An estimator that gives 0 on average for unrelated vectors.",
    "unrelated states": "States read inside other sentences of the source language.",
    "untrained": "The same architecture with freshly drawn weights.",
    "URIEL": "A database of the world's languages' typological features.",
}
# Where an everyday word is a term only in some places.
_NOUN = "(?:{})".format("|".join(f"(?<={word} )" for word in ("the", r"\ba", "its", "'s", "mean")))
_SENSES = {
    "share": _NOUN + "shares?",
    "map": r"(?<!token )(?<!heat )maps?",
    "split": r"(?:(?<=\ba )|(?<=another )|(?<=dev )|(?<=test )|(?<=three ))splits?",
    "chance": r"(?<!the )(?<!\ba )chance",
    "p": r"p(?= [=<])",
    "control": r"(?<!\bto )controls?",
    "head": r"heads?(?! of state)",
    "aligned": r"aligned(?= word)",
}
_TERMS = sorted(GLOSSARY, key=len, reverse=True)
_EACH = "|".join(f"({_SENSES.get(term, re.escape(term) + '(?:e?s)?')})" for term in _TERMS)
# Quoted text is the user's: it may run right to left, and its words are not our terms.
_PIECE = re.compile(rf"“([^“”]*)”|(?<![\w-])(?:{_EACH})(?![\w-])", re.IGNORECASE)


def explained(text: str) -> str:
    """HTML in which the first use of each term opens its meaning. terms.js does that."""
    parts, seen, end = [], set(), 0
    for match in _PIECE.finditer(text):
        shown = html.escape(match[0])
        if match[1] is not None:
            shown = f"“<bdi>{html.escape(match[1])}</bdi>”"
        elif (term := _TERMS[(match.lastindex or 0) - 2]) not in seen:
            seen.add(term)
            shown = f'<dfn tabindex="0" data-term="{term}">{shown}</dfn>'
        parts += [html.escape(text[end : match.start()]), shown]
        end = match.end()
    return "".join(parts) + html.escape(text[end:])
