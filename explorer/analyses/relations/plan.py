"""The plan of the relation test."""

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import headline
from explorer.analyses.maps import using
from explorer.analyses.relations.request import Relations
from explorer.analyses.relations.result import RelationsResult
from explorer.data import languages, user_files
from explorer.data import relations as relation_facts
from explorer.data import text as writing
from explorer.errors import require_count
from explorer.models import coverage
from explorer.runtime import cache

_STARTER_TEST_FACTS = 12


def relations(request: Relations) -> Plan:
    codes, names = planning.unzipped(request.source, request.target)
    table = user_files.named(request.facts)
    name, facts = relation_facts.load(table, *codes)
    count = request.test_facts or (_STARTER_TEST_FACTS if table == "starter" else len(facts) // 2)
    require_count("test_facts", count, 2, len(facts) - 2)
    source, target = models = planning.locate(*names)
    fitted = using.between(source, target, request.map)

    def compute() -> RelationsResult:
        from explorer.analyses.relations import ranking

        texts = (
            [writing.without_blanks(fact.source_prompt) for fact in facts],
            [f"{writing.without_blanks(fact.target_prompt)} {fact.answer}" for fact in facts],
        )
        notes = coverage.check_sides(zip(models, codes, texts, strict=True))
        table = ranking.run(
            source, target, facts, count, fitted.load() if fitted else None, request.seed
        )
        main = "mapped" if fitted else "unmapped"
        first = table.set_index(["facts", "condition", "layer"])["first"].sort_index()
        layer, curve = int(first["other", main].idxmax()), first["test", main]
        return RelationsResult.of(
            table,
            notes + (fitted.notes if fitted else []),
            sides=[f"{m.label} ({languages.name(c)})" for m, c in zip(models, codes, strict=True)],
            through=fitted and fitted.description,
            n=len(facts),
            layer=layer,
            first=float(curve[layer]),
            headline=headline(curve.index, curve, first["test", "random"]),
        )

    data = {"facts": name, "sha256": cache.digest(repr(facts)), "map": fitted and fitted.key}
    return Plan(compute, models, data)
