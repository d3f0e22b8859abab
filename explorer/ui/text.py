"""Text on a page. Whatever a user typed stays text, and technical terms explain themselves."""

import html
import re

import pandas as pd
import streamlit as st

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
    "effect": "The smaller of the first answer's two gains: in log-probability and in log-odds.",
    "encoder": "A model that reads a whole sentence and fills in blanks, such as mBERT.",
    "floor": "The overlap with another category in another language: the least to expect.",
    "genus": "A group of closely related languages, such as Romance.",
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
_BY_FOLDED = {term.casefold(): meaning for term, meaning in GLOSSARY.items()}
_TERM = "|".join(sorted(map(re.escape, GLOSSARY), key=len, reverse=True))
# Quoted text is the user's: it may run right to left, and its words are not our terms.
_PIECE = re.compile(rf"“([^“”]*)”|(?<![\w-])({_TERM})(?:e?s)?(?![\w-])", re.IGNORECASE)
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def plain(text: str) -> str:
    """For places that take Markdown. The joiner keeps :smile: from becoming a picture."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    return re.sub(r"(?<=:)(?=\w+(?:\\.\w*)*\\:)", "\u2060", escaped)


def explained(text: str) -> str:
    """HTML in which the first use of each term has its meaning on hover."""
    parts, seen, end = [], set(), 0
    for match in _PIECE.finditer(text):
        term, shown = (match[2] or "").casefold(), html.escape(match[0])
        if match[1] is not None:
            shown = f"“<bdi>{html.escape(match[1])}</bdi>”"
        elif term in _BY_FOLDED and term not in seen:
            seen.add(term)
            shown = f'<abbr title="{html.escape(_BY_FOLDED[term])}">{shown}</abbr>'
        parts += [html.escape(text[end : match.start()]), shown]
        end = match.end()
    return "".join(parts) + html.escape(text[end:])


def prose(text: str, kind: str = "prose") -> None:
    """`kind` is "prose", "verdict" or "note"."""
    st.html(f'<p class="{kind}">{explained(text)}</p>')


def tokens(table: pd.DataFrame) -> None:
    """Each prompt and answer as its tokens, with the read and the patched one marked."""
    rows: dict[str, list[str]] = {}
    for (role, text), group in table.groupby(["role", "text"], sort=False):
        chips = "".join(
            f'<bdi class="token{" patched" * bool(marked)}">'
            f"{html.escape(token.strip() or '␣')}</bdi>"
            for token, marked in zip(group["token"], group["patched"], strict=True)
        )
        letter = re.search(r"[^\W\d_]", text)
        direction = "rtl" if letter and _RIGHT_TO_LEFT.match(letter[0]) else "ltr"
        rows.setdefault(role, []).append(f'<span class="tokens" dir="{direction}">{chips}</span>')
    names = {"source": "Read from", "target": "Patched into", "answer": "Answers"}
    lines = (
        f"<span>{names[role]}</span><span>{''.join(parts)}</span>" for role, parts in rows.items()
    )
    st.html(f'<div class="token-rows" title="{GLOSSARY["token"]}">{"".join(lines)}</div>')


def table(frame: pd.DataFrame, **options: object) -> None:
    """A table with readable headings and three significant digits."""
    st.dataframe(frame, hide_index=True, column_config=headings(frame), placeholder="–", **options)  # type: ignore[call-overload]


def headings(frame: pd.DataFrame) -> dict[str, st.column_config.Column]:  # type: ignore[valid-type]
    def column(name: str) -> object:
        words = name.replace("_", " ").replace("nmi", "NMI").replace("holm", "(Holm)")
        words = re.sub(r"^q0?(\d+)$", r"\1% quantile", words)
        label = words if words.split()[0] in ("p", "n", "k") else words[0].upper() + words[1:]
        meaning = next(
            (_BY_FOLDED[word] for word in name.split("_")[::-1] if word in _BY_FOLDED), None
        )
        if frame[name].dtype.kind == "f":
            return st.column_config.NumberColumn(label, help=meaning, format="%.3g")
        return st.column_config.Column(label, help=meaning)

    return {name: column(name) for name in frame}
