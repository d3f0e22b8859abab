"""One result of each analysis, on tiny models. conftest.py offers them as `results`."""

import explorer
from tests.made_up import treebank_text

HOSTILE = ["*a* $x$ ![](x)", "=1+1", '"); import os', "'$(touch ran)' <b> \\input{x}", "--help"]


def every_result(tiny, folder):
    source, target = tiny["other"], tiny["goldfish"]
    prompts = (source, HOSTILE[2], target, HOSTILE[3], [HOSTILE[1], "书", HOSTILE[4]])
    sides = [(code, target) for code in ("eng", "fra", "deu", "rus")]
    (folder / "a.conllu").write_text(treebank_text())
    (folder / "prompts.csv").write_text("source_prompt,target_prompt,answers\na,b,c|d\ne,f,g|h")
    fitted = explorer.fit_map(
        ("deu", source), ("eng", target), "starter", n=30, aligner=tiny["bert"]
    )
    live = explorer.patch(*prompts, map=fitted, contrast="a", random=2, permuted=2, controls=3)
    return [
        live,
        fitted,
        explorer.patch_grid(*prompts, controls=1),
        explorer.patch_many(source, target, folder / "prompts.csv", controls=2),
        explorer.continuation(*prompts, length=3),
        explorer.heads(source, "a", target, "b", ["la", "de"], controls=1),
        explorer.compare_weights(source, target),
        explorer.sweep(source, "deu", target, "eng", "starter", n=6, map=fitted),
        explorer.relations(("zho", source), ("zho", tiny["shallow"])),
        explorer.cka(sides, "starter", n=12, untrained=True),
        explorer.cka_pair(
            sides,
            "starter",
            n=12,
            level="word",
            aligner=tiny["bert"],
            pair=[1, 3],
            across_layers=True,
        ),
        explorer.cka_pair(sides, "starter", n=12),
        explorer.cka_sizes(["eng", "fra"], "starter", n=12),
        explorer.probe(folder / "a.conllu", "Number", target, k=6),
        explorer.overlap("mbert", "Case"),
        explorer.neuron_values(folder / "a.conllu", "Number", target, 3),
        explorer.atlas_summary(k=30),
        explorer.compare([live, explorer.patch(*prompts, controls=0)], labels=HOSTILE[:2]),
        explorer.hidden_states(target, HOSTILE[0], layer=1),
        explorer.cka_traps(sides[:2], n=12),
        explorer.score(target, "a b", ["c", "d"], edits=[explorer.Edit(1, [0.5] * 32, word="*")]),
        explorer.patch(
            source,
            ["a dog", "ein Hund"],
            target,
            "a cat",
            ["b", "c"],
            source_word=[1, 1],
            controls=2,
        ),
    ]
