"""Every analysis from Python, from the command line and through its page, at two sizes."""

import functools
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import explorer
from benchmarks import harness
from benchmarks.harness import SCRATCH, duration, timed
from explorer.data import corpora, facts, treebanks
from explorer.models import store
from explorer.models.catalogue import DISTILGPT2, GPT2, MBERT
from explorer.teaching.examples import TRAPS
from tests.browser import driving

HEADER = (
    "\n| Analysis | Input | Python | cached | Ratio | Command | cached | Page | again | PDF |\n"
    "|---|---|---|---|---|---|---|---|---|---|"
)
ENGLISH, OTHER = "eng_Latn", "tur_Latn"


@dataclass
class Case:
    function: str
    size: str
    arguments: dict
    page: str | None = None
    query: dict | None = None


def _file(name, rows):
    path = SCRATCH / f"{name}-{len(rows)}.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    return str(path)


def _sides(*sides):
    """As the pages of two models take them."""
    return {
        f"{role}_{part}": value
        for role, side in zip(("source", "target"), sides, strict=True)
        for part, value in zip(("language", "model"), side, strict=True)
    }


def _patches(scale, text):
    words, length = " ".join(text[ENGLISH][:80]).split(), 3 * scale
    prompts = (" ".join(words[i : i + length]) for i in range(0, len(words), length))
    models = {"source_model": GPT2, "target_model": GPT2, "source_language": ENGLISH}
    views = {
        "patch": "none",
        "patch_grid": "token",
        "continuation": "continuation",
        "heads": "heads",
    }
    for function, view in views.items():
        given = models | {"source_prompt": next(prompts), "target_prompt": next(prompts)}
        query = given | {"answers": "city, year", "more": view, "layer": 6}
        given |= {"answers": ["city", "year"]} | ({"layer": 6} if view == function else {})
        yield Case(function, f"{length} words", given, "Patching", query)

    starts = [" ".join(sentence.split()[:6]) for sentence in text[ENGLISH][100 : 101 + scale]]
    rows = pd.DataFrame({"source_prompt": starts[1:], "target_prompt": starts[:-1]})
    given = models | {"prompts": _file("prompts", rows.assign(answers="city|year"))}
    yield Case("patch_many", f"prompts: {len(rows)}", given, "Patching", given | {"more": "table"})

    first = harness.goldfish_shaped(ENGLISH, small=scale == 1)
    given = {"source_model": first, "target_model": str(harness.linked_copy(first, "weights"))}
    size = "4 x 512" if scale == 1 else "12 x 768"
    yield Case("compare_weights", size, given, "Patching", given | {"more": "weights"})

    given = _sides((ENGLISH, DISTILGPT2), (ENGLISH, GPT2))
    given |= {"pairs": str(harness.xcslb_pairs()), "n": 6 * scale, "seed": scale}
    yield Case("sweep", f"{given['n']} items", given, "Sweep", given)


def _parallel_text(scale, text):
    n = 20 * scale
    corpus, size = _file("corpus", pd.DataFrame(text)[-n:]), f"{n} sentences"
    sides = [(OTHER, MBERT), (ENGLISH, MBERT)]
    views = [
        ("cka", size, {}, {}),
        ("cka", f"words of {size}", {"level": "word"}, {"level": "word"}),
        ("cka_pair", size, {"across_layers": True}, {"view": "layers"}),
    ]
    for seed, (function, what, arguments, query) in enumerate(views):
        given = {"corpus": corpus, "n": n, "seed": seed}
        query |= given | {"sides": list(map("=".join, sides))}
        yield Case(function, what, given | arguments | {"sides": sides}, "Similarity", query)

    corpus = _file("corpus", pd.DataFrame(text)[: 3 * n])  # a map needs 768 words
    ends = {"source": (ENGLISH, MBERT), "target": (ENGLISH, DISTILGPT2)}
    query = _sides(*ends.values()) | {"map_corpus": corpus}
    yield Case("fit_map", f"{3 * n} sentences", ends | {"corpus": corpus}, "Maps", query)

    ends["source"], count = (ENGLISH, GPT2), {1: 6, 10: 18}[scale]
    rows = [row for row in facts.rows("capitals", "starter") if row["language"] == ENGLISH]
    given = {"facts": _file("facts", rows[:count])}
    query = _sides(*ends.values()) | given | {"map_corpus": "starter", "test": 1}
    yield Case("relations", f"{count * (count - 1)} pairs of facts", ends | given, "Maps", query)

    given = {"n": 20 * scale}
    yield Case("cka_traps", f"{given['n']} sentences", TRAPS | given)


def _neurons(scale):
    language = {1: "mar_Deva", 10: "est_Latn"}[scale]
    size = (
        f"{sum(len(s.words) for s in treebanks.sample(treebanks.find(language)).sentences):,} words"
    )
    given = {"treebank": language, "category": "Case", "model": MBERT}
    yield Case("probe", size, given, "Neurons", given | {"view": "probe"})
    yield Case("neuron_values", size, given | {"neuron": 7})
    codes = list(explorer.overlap(MBERT, "POS").probes["language"][: 4 * scale])
    given = {"model": MBERT, "category": "POS", "languages": codes}
    yield Case("overlap", f"{len(codes)} languages", given, "Neurons", given)
    given = {"k": 5 * scale}
    yield Case("atlas_summary", f"k = {5 * scale}", given, "Neurons", given | {"view": "analyses"})


def _cases(scale):
    text = corpora.load("pud", [ENGLISH, OTHER]).columns
    yield from _patches(scale, text)
    yield from _parallel_text(scale, text)
    yield from _neurons(scale)
    prompt = " ".join(" ".join(text[ENGLISH][200:210]).split()[: 4 * scale])
    yield Case(
        "hidden_states", f"{4 * scale} words", {"model": GPT2, "prompt": prompt, "layer": 12}
    )


def _visit(tab, url):
    start = time.perf_counter()
    driving.visit(tab, url)
    while (asking := tab.get_by_role("button", name="Load it")).count():
        start += driving.QUIET_SECONDS
        asking.first.click()
        driving.settle(tab)
    seconds = time.perf_counter() - start - driving.QUIET_SECONDS
    assert not driving.errors(tab) and driving.verdict(tab), driving.errors(tab)
    return seconds


def _line(case, folder, server, tab):
    for cache in folder.glob("**/computed"):
        shutil.rmtree(cache)
    function = getattr(explorer, case.function)
    analysis = functools.partial(function, **case.arguments)
    cold, cached = timed(analysis), min(timed(analysis) for _ in range(3))
    result = analysis()
    environment = os.environ | {
        "EXPLORER_CACHE": str(folder / "command"),
        "PATH": f"{Path(driving.COMMAND).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = functools.partial(
        subprocess.run, ["sh", "-c", result.command()], env=environment, cwd=SCRATCH, check=True,
        stdout=subprocess.DEVNULL,
    )  # fmt: skip
    cells = [f"`{case.function}`", case.size, duration(cold), duration(cached)]
    ratio = f"{cold / cached:,.0f}x" + ("" if cold >= 50 * cached else ": **missed**")
    plan = function.request(**case.arguments).prepare().plan
    cells += [ratio if plan.worth_caching else "not cached"]
    cells += [duration(timed(command)) for _ in range(2)]
    cells += [
        duration(_visit(tab, server.link(case.page, **case.query))) if case.page else ""
        for _ in range(2)
    ]
    cells += [duration(timed(result.save, SCRATCH / "figure.pdf"))]
    return f"| {' | '.join(cells)} |"


def features():
    folder = Path(os.environ["EXPLORER_CACHE"])
    data = {"EXPLORER_DATA": Path(os.environ["EXPLORER_DATA"]).resolve()}
    os.environ.update({name: str(path) for name, path in data.items()})
    with (
        driving.Server(folder / "server", **data, **driving.offline()) as server,
        driving.chromium() as browser,
    ):
        tab = driving.new_tab(browser)
        for model in (GPT2, DISTILGPT2, MBERT):
            store.get(model)
            driving.visit(tab, server.link("Patching", source_model=model, target_model=GPT2))
        explorer.hidden_states(GPT2, "Warm up").save(SCRATCH / "figure.pdf")
        yield HEADER
        for sizes in zip(_cases(1), _cases(10), strict=True):
            for case in sizes:
                yield _line(case, folder, server, tab)
