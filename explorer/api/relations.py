"""The relation test, which shows whether a patched state carries its meaning."""

from explorer.api import analysis, maps
from explorer.api.analysis import Analysis, Name, Plan, Side
from explorer.api.compare import headline
from explorer.api.result import Result
from explorer.data import languages
from explorer.data import relations as relation_facts
from explorer.data.text import without_blanks
from explorer.errors import require_count
from explorer.figures.findings import Findings
from explorer.models import coverage
from explorer.runtime import cache
from explorer.words import maps as words

STARTER_TEST_FACTS = 12


@Analysis
def relations(
    source: Side,
    target: Side,
    *,
    facts: Name = "starter",
    test_facts: int | None = None,
    map: Result | None = None,
    seed: int = 0,
) -> Plan:
    """How often a donor's state, in place of a fact's subject, puts the donor's answer first.

    The first `test_facts` facts are scored at the layer that is best for the other facts.
    """
    codes, names = analysis.unzipped(source, target)
    name, found = relation_facts.load(facts, *codes)
    count = test_facts or (STARTER_TEST_FACTS if facts == "starter" else len(found) // 2)
    require_count("test_facts", count, 2, len(found) - 2)
    models = analysis.locate(*names)
    fitting = maps.between(models[0], models[1], map)

    def compute() -> Findings:
        from explorer.patching.relations import run

        texts = (
            [without_blanks(fact.source_prompt) for fact in found],
            [f"{without_blanks(fact.target_prompt)} {fact.answer}" for fact in found],
        )
        notes = coverage.check_sides(zip(models, codes, texts, strict=True))
        table = run(models[0], models[1], found, count, fitting.load() if fitting else None, seed)
        main = "mapped" if fitting else "unmapped"
        first = table.set_index(["facts", "condition", "layer"])["first"].sort_index()
        layer = int(first["other", main].idxmax())
        through = f" through {fitting.description}" if fitting else ""
        also = ", unmapped states" * (main == "mapped" and "unmapped" in first["test"])
        caption = (
            f"Relation test on {name}, {len(found)} facts. The subject's state in "
            f"{models[1].label} ({languages.name(codes[1])}) is replaced by a donor's from "
            f"{models[0].label} ({languages.name(codes[0])}){through}. Controls: random "
            f"directions{also} and chance; seed {seed}."
        )
        curve = headline(first["test", main].index, first["test", main], first["test", "random"])
        values = {"layer": layer, "first": float(first["test", main, layer])}
        notes += fitting.notes if fitting else []
        result = Findings(table, "", caption, {"headline": curve}, values, notes)
        result.verdict, result.passed = words.relations(result)
        return result

    return Plan(
        compute,
        models,
        {"facts": name, "sha256": cache.digest(repr(found)), "map": fitting and fitting.key},
    )
