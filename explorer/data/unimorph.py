"""Universal Dependencies features as the second paper's 14 UniMorph categories.

The correspondences are those of McCarthy et al. (2018), without their per-language rules.
"""

from collections.abc import Iterable, Mapping

from explorer.errors import ExplorerError

POS = "Part of Speech"

# Category -> UD feature -> "UD value:UniMorph value".
_CORRESPONDENCES = {
    "Number": {"Number": "Sing:SG Plur:PL Dual:DU Tri:TRI Pauc:PAUC Grpl:GRPL Inv:INVN"},
    "Gender": {"Gender": "Masc:MASC Fem:FEM Neut:NEUT Com:MASC+FEM"},
    "Case": {
        "Case": "Nom:NOM Acc:ACC Abs:ABS Erg:ERG Dat:DAT Gen:GEN Voc:VOC Loc:ESS Par:PRT Ess:FRML "
        "Tra:TRANS Com:COM Abe:PRIV Ine:IN+ESS Ill:IN+ALL Ela:IN+ABL Add:IN+ALL+LGSPEC1 "
        "All:AT+ALL Abl:AT+ABL Ade:AT+ESS Sup:ON+ESS Sub:ON+ALL Ben:BEN Cmp:COMPV Equ:EQTV Ins:INS"
    },
    "Person": {"Person": "0:0 1:1 2:2 3:3 4:4"},
    "Tense": {"Tense": "Pres:PRS Past:PST Pqp:PST Fut:FUT"},
    "Aspect": {
        "Aspect": "Imp:IPFV Perf:PFV Hab:HAB Iter:ITER Prog:PROG Prosp:PROSP",
        "Tense": "Imp:IPFV Pqp:PRF",
    },
    "Mood": {"Mood": "Ind:IND Imp:IMP Jus:IMP Cnd:COND Pot:POT Sub:SBJV Prp:PURP Opt:OPT Adm:ADM"},
    "Finiteness": {"VerbForm": "Fin:FIN Inf:NFIN"},
    "Polarity": {"Polarity": "Pos:POS Neg:NEG"},
    "Definiteness": {"Definite": "Def:DEF Ind:INDF Spec:SPEC"},
    "Animacy": {"Animacy": "Anim:ANIM Inan:INAN Hum:HUM Nhum:NHUM"},
    "Comparison": {"Degree": "Cmp:CMPR Sup:RL Abs:AB Equ:EQT"},
    "Possession": {"Definite": "Cons:PSSD"},
    POS: {"VerbForm": "Part:V.PTCP Conv:V.CVB Sup:V.CVB Gdv:V.CVB Ger:V.MSDR Vnoun:V.MSDR"},
}
_UPOS = (
    "NOUN:N PROPN:PROPN PRON:PRO VERB:V AUX:V ADJ:ADJ ADV:ADV ADP:ADP DET:DET NUM:NUM "
    "CCONJ:CONJ SCONJ:CONJ PART:PART INTJ:INTJ"
)
CATEGORIES = tuple(_CORRESPONDENCES)


def _parse(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


_TAGS = _parse(_UPOS)
_RULES = [
    (category, feature, _parse(pairs))
    for category, features in _CORRESPONDENCES.items()
    for feature, pairs in features.items()
]
_POSSESSOR_NUMBERS = _parse("Sing:S Dual:D Plur:P")


def category_named(name: str) -> str:
    spellings = {category.casefold(): category for category in CATEGORIES} | {"pos": POS}
    wanted = str(name).strip().casefold().replace("_", " ").replace("-", " ")
    if wanted not in spellings:
        raise ExplorerError(f"There is no category “{name}”. Choose from: {', '.join(CATEGORIES)}.")
    return spellings[wanted]


def labels(upos: str, features: Mapping[str, str]) -> dict[str, str]:
    """A word's value in each category. A multi-valued feature matches no rule and is left out."""
    found = [
        {category: values[features[feature]]}
        for category, feature, values in _RULES
        if features.get(feature) in values
    ]
    person, number = features.get("Person[psor]"), features.get("Number[psor]")
    if person in ("1", "2", "3") and number in _POSSESSOR_NUMBERS:
        found.append({"Possession": f"PSS{person}{_POSSESSOR_NUMBERS[number]}"})
    return ({POS: _TAGS[upos]} if upos in _TAGS else {}) | agreed(found)


def agreed(parts: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The categories on which the parts do not clash."""
    seen: dict[str, set[str]] = {}
    for part in parts:
        for category, value in part.items():
            seen.setdefault(category, set()).add(value)
    return {category: values.pop() for category, values in seen.items() if len(values) == 1}
