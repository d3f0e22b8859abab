"""The analyses and their parameters as commands and options. Importing this is instant."""

from typing import NamedTuple


class Option(NamedTuple):
    help: str
    kind: str = "text"  # or int, float, flag, side, result
    repeated_as: str | None = None  # a list is given one item at a time, under this name


class Command(NamedTuple):
    module: str
    summary: str
    required: str
    optional: str = ""

    @property
    def parameters(self) -> list[str]:
        return [*self.required.split(), *self.optional.split()]


_MODEL = "A hub name or a folder."
_LANGUAGE = "A code such as fra_Latn, or a name."
_WORD = "A word of the prompt; word#2 is its second occurrence."

OPTIONS = {
    "source_model": Option(_MODEL),
    "target_model": Option(_MODEL),
    "model": Option(_MODEL),
    "source_language": Option(_LANGUAGE),
    "target_language": Option(_LANGUAGE),
    "source_prompt": Option("The text whose state is read."),
    "target_prompt": Option("The text that is patched. An encoder needs ___ in it."),
    "prompt": Option("The text to read."),
    "answers": Option("2 to 8 times. The source should favour the first.", repeated_as="answer"),
    "mode": Option("add or replace."),
    "strength": Option("Multiplies the patch.", "float"),
    "source_word": Option(_WORD),
    "target_word": Option(_WORD),
    "site": Option("residual, attention or mlp."),
    "span": Option("How many layers in a row are patched.", "int"),
    "contrast": Option("The source prompt with another concept."),
    "cue": Option("A word that should carry the answer; once for each.", repeated_as="cue"),
    "control": Option("cue: other words in the cue's place. Or unrelated: other sentences."),
    "alternatives": Option("A word of yours for the cue's place.", repeated_as="alternative"),
    "controls": Option("How many draws of the control; 0 for none.", "int"),
    "random": Option("How many random directions.", "int"),
    "permuted": Option("How many permutations of the source's coordinates.", "int"),
    "map": Option("A JSON file saved by fit-map.", "result"),
    "seed": Option("Seeds all that is drawn at random.", "int"),
    "over": Option("token, source_layer or strength."),
    "layer": Option("0 is the embedding; k is the output of block k.", "int"),
    "length": Option("How many tokens to generate.", "int"),
    "prompts": Option("A table with columns source_prompt, target_prompt and answers."),
    "pairs": Option("xcomps, starter or a table file."),
    "facts": Option("starter or a table file."),
    "test_facts": Option("How many of the first facts are the test group.", "int"),
    "n": Option("How many sentences or items.", "int"),
    "source": Option("LANGUAGE=MODEL", "side"),
    "target": Option("LANGUAGE=MODEL", "side"),
    "sides": Option("LANGUAGE=MODEL, twice or more.", "side", "side"),
    "corpus": Option("flores, flores-devtest, pud, starter, hub:NAME, a table file or a folder."),
    "method": Option("procrustes or ridge."),
    "level": Option("sentence or word."),
    "pooling": Option("mean, weighted or last."),
    "protocol": Option("default or paper."),
    "alignment": Option("argmax, itermax or matching."),
    "aligner": Option("The encoder that aligns words. By default one that reads every side."),
    "against": Option("Another category, to draw this one against."),
    "untrained": Option("Add the same models with untrained weights.", "flag"),
    "pair": Option("Twice: the numbers of two sides, from 0.", "int", "pair"),
    "across_layers": Option("Compare every layer with every other.", "flag"),
    "languages": Option("Once for each language.", repeated_as="language"),
    "sizes": Option("5mb, 10mb, 100mb or 1000mb; once for each.", repeated_as="size"),
    "treebank": Option("A language, a name such as UD_Korean-GSD, a CoNLL-U file or a folder."),
    "treebanks": Option("A further treebank to probe and add as a row.", repeated_as="treebank"),
    "category": Option("Number, Gender, Case, Tense, POS, ..."),
    "k": Option("How many neurons.", "int"),
    "alpha": Option("The significance level.", "float"),
    "neuron": Option("Its number, from 0.", "int"),
    "width": Option("The width of the noise.", "int"),
    "results": Option("A saved JSON result; up to four.", "result", "result"),
    "labels": Option("A name for each result.", repeated_as="label"),
}

_PROMPTS = "source_model source_prompt target_model target_prompt answers"
_PATCH = (
    "mode strength source_word target_word source_language controls map seed site span cue control "
    "alternatives"
)
_CKA = "level n pooling protocol seed alignment aligner"

COMMANDS = {
    "patch": Command(
        "patch",
        ("Patch one prompt into another, layer by layer."),
        _PROMPTS,
        f"{_PATCH} contrast random permuted",
    ),
    "patch_grid": Command(
        "patch_views",
        ("Map a patch's effect over tokens, layers or strengths."),
        _PROMPTS,
        f"{_PATCH} over",
    ),
    "patch_many": Command(
        "patch_many",
        "Patch a table of prompts.",
        "source_model target_model prompts",
        ("mode strength source_language controls map seed site span control"),
    ),
    "continuation": Command(
        "patch_views",
        ("Continue the target with and without a patch."),
        _PROMPTS,
        f"{_PATCH} layer length",
    ),
    "heads": Command(
        "lens", "See which attention heads carry a patch.", _PROMPTS, f"{_PATCH} layer"
    ),
    "compare_weights": Command(
        "weights",
        ("Correlate the weights of two models of one shape."),
        "source_model target_model",
        "seed",
    ),
    "sweep": Command(
        "sweep",
        "Patch the concept of many minimal pairs.",
        ("source_model source_language target_model target_language pairs"),
        "n map seed",
    ),
    "fit_map": Command(
        "maps",
        ("Fit a map between two models on parallel text."),
        "source target corpus",
        "method seed n aligner",
    ),
    "relations": Command(
        "relations",
        ("Test whether a patched subject brings its answer."),
        "source target",
        "facts test_facts map seed",
    ),
    "cka": Command(
        "similarity",
        "Compare languages by CKA, layer by layer.",
        "sides corpus",
        f"{_CKA} untrained",
    ),
    "cka_pair": Command(
        "similarity",
        "One pair of a CKA comparison, in depth.",
        "sides corpus",
        f"{_CKA} untrained pair across_layers",
    ),
    "cka_sizes": Command(
        "similarity",
        "CKA for Goldfish models of several sizes.",
        "languages corpus",
        f"{_CKA} sizes",
    ),
    "probe": Command(
        "probes",
        "Find the neurons that encode a category.",
        "treebank category model",
        "k layer seed",
    ),
    "overlap": Command(
        "neurons",
        "Count the neurons that languages share.",
        "model category",
        "languages k alpha treebanks layer protocol against",
    ),
    "neuron_values": Command(
        "probes", "One neuron's values for each class.", "treebank category model neuron", "layer"
    ),
    "atlas_summary": Command(
        "atlas", "The second paper's analyses, from the atlas.", "", "k alpha"
    ),
    "compare": Command(
        "compare", "Draw up to four saved results on one chart.", "results", "labels"
    ),
    "hidden_states": Command("lessons", "Show a prompt's hidden states.", "model prompt", "layer"),
    "cka_traps": Command(
        "lessons", ("Show what CKA gives for noise and for length alone."), "sides", "n width seed"
    ),
}


def flag(parameter: str) -> str:
    return "--" + (OPTIONS[parameter].repeated_as or parameter).replace("_", "-")
