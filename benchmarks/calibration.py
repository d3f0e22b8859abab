"""How often the verdicts pass what they should, and what they should not.

python -m benchmarks.calibration cues [--tuning] [TASK ...]
python -m benchmarks.calibration marks

The word lists here are model-written. Methods were chosen on the tuning concepts, and the docs
report the others.
"""

import argparse
import itertools
from typing import NamedTuple

import numpy as np

import explorer
from explorer.analyses.neurons import atlas
from explorer.data import facts
from explorer.models import catalogue

CASES = 48

# German, French, English.
WORDS = """
Schule école school; Hund chien dog; Buch livre book; Katze chat cat; Brot pain bread;
Milch lait milk; Kirche église church; Tür porte door; Nacht nuit night; König roi king;
Feuer feu fire; Baum arbre tree; Mond lune moon; Vogel oiseau bird; Stadt ville city;
Fluss rivière river; Berg montagne mountain; Auge œil eye; Herz cœur heart; Kopf tête head;
Fisch poisson fish; Pferd cheval horse; Blume fleur flower; Regen pluie rain; Schnee neige snow;
Fenster fenêtre window; Krieg guerre war; Geld argent money; Mutter mère mother; Vater père father;
Kind enfant child; Wald forêt forest; Meer mer sea; Stein pierre stone; Blut sang blood;
Wein vin wine; Käse fromage cheese; Brücke pont route; Insel île island; Schiff navire ship;
Arzt médecin doctor; Zucker sucre sugar; Stern étoile star; Garten jardin garden;
Freund ami friend; Bett lit bed; Salz sel salt; Woche semaine week
"""
SPOKEN = """
Poland Polish; Italy Italian; Japan Japanese; France French; Germany German; Russia Russian;
Spain Spanish; China Chinese; Greece Greek; Turkey Turkish; Sweden Swedish; Korea Korean;
Finland Finnish; Hungary Hungarian; Denmark Danish; Norway Norwegian; Portugal Portuguese;
Thailand Thai; Vietnam Vietnamese; Romania Romanian; Bulgaria Bulgarian; Ukraine Ukrainian;
Iran Persian; Egypt Arabic; Israel Hebrew; Iceland Icelandic; Serbia Serbian; India Hindi;
Indonesia Indonesian; Holland Dutch; Albania Albanian; Armenia Armenian;
Estonia Estonian; Latvia Latvian; Lithuania Lithuanian; Croatia Croatian; Slovakia Slovak;
Czechia Czech; Georgia Georgian; Mongolia Mongolian; Malaysia Malay; Burma Burmese; Pakistan Urdu;
Bangladesh Bengali; Somalia Somali; Wales Welsh; Tibet Tibetan; Kurdistan Kurdish; Cambodia Khmer;
Catalonia Catalan; Uzbekistan Uzbek; Macedonia Macedonian
"""
# These follow the starter's 40 capitals. The German name comes first.
CAPITALS = """
Island Iceland Reykjavik; Estland Estonia Tallinn; Lettland Latvia Riga; Litauen Lithuania Vilnius;
Kroatien Croatia Zagreb; Albanien Albania Tirana; Weißrussland Belarus Minsk;
Armenien Armenia Yerevan; Georgien Georgia Tbilisi; Aserbaidschan Azerbaijan Baku;
Nepal Nepal Kathmandu; Mali Mali Bamako; Jordanien Jordan Amman; Libyen Libya Tripoli;
Tunesien Tunisia Tunis; Sudan Sudan Khartoum; Somalia Somalia Mogadishu; Uganda Uganda Kampala;
Ghana Ghana Accra; Senegal Senegal Dakar; Simbabwe Zimbabwe Harare; Ecuador Ecuador Quito;
Uruguay Uruguay Montevideo; Jamaika Jamaica Kingston; Taiwan Taiwan Taipei;
Bangladesch Bangladesh Dhaka; Indonesien Indonesia Jakarta; Katar Qatar Doha
"""


class Task(NamedTuple):
    model: str
    source: str  # a template
    target: str
    concepts: list  # the source's word, the target's word, and the answer
    tuning: int  # how many of the first concepts
    how: str  # "default", "source_word", or "cue" to name it


def rows(text):
    return [row.split() for row in text.split(";")]


def capitals(source, target):
    by_language = {
        code: [row for row in facts.rows("capitals", "starter") if row["language"] == code]
        for code in (source, target)
    }
    both = zip(by_language[source], by_language[target], strict=True)
    return [(a["subject"], b["subject"], b["answer"]) for a, b in both]


def tasks():
    capital = "The capital of {} is the city of"
    translation = (
        "Haus = house, Wasser = water, {} = ___ , Sonne = sun",
        "maison = house, eau = water, {} = ___ , soleil = sun",
    )
    speak = "People who live in {} usually speak"
    across = ("Die Hauptstadt von {} ist ___.", "The capital of {} is ___.")
    english, xlmr = capitals("eng_Latn", "eng_Latn"), catalogue.XLMR_BASE
    english += [(country, country, city) for _, country, city in rows(CAPITALS)]
    german = capitals("deu_Latn", "eng_Latn") + rows(CAPITALS)
    spoken = [(country, country, language) for country, language in rows(SPOKEN)]
    return {
        "capitals": Task("gpt2", capital, capital, english, 40, "default"),
        "capitals_word": Task("gpt2", capital, capital, english, 40, "source_word"),
        "translation": Task(xlmr, *translation, rows(WORDS), 12, "default"),
        "translation_word": Task(xlmr, *translation, rows(WORDS), 12, "source_word"),
        "two_languages": Task("mbert", *across, german, 40, "cue"),
        "spoken": Task("gpt2", speak, speak, spoken, 32, "default"),
    }


def passes(task, source, target, answer, control):
    named = {
        "default": {},
        "source_word": {"source_word": source[0], "target_word": target[1]},
        "cue": {"cue": source[0]},
    }
    return explorer.patch(
        task.model,
        task.source.format(source[0]),
        task.model,
        task.target.format(target[1]),
        [answer, target[2]],
        mode="replace",
        control=control,
        # Unrelated sentences need a language; the cue's control finds one by itself.
        source_language=None if control == "cue" else "eng" if task.model == "gpt2" else "deu",
        **named[task.how],
    ).passed


def can_do(task, concept, answers):
    """Without any patch, the target's template gives this concept's answer among eight."""
    prompt = task.target.format(concept[1])
    table = explorer.patch(task.model, prompt, task.model, prompt, answers, controls=0).table
    return table["logprob"][: len(answers)].idxmax() == 0


def cues(names, tuning, control):
    print("| Task | Wrong concepts that pass | Right ones that pass |\n|---|---|---|")
    for name in names or tasks():
        task, random = tasks()[name], np.random.default_rng(0)
        concepts = task.concepts[: task.tuning] if tuning else task.concepts[task.tuning :]
        wrong, right = [], []
        for source in itertools.cycle(concepts):
            if len(wrong) >= CASES and len(right) >= CASES:
                break
            others = [concept for concept in concepts if concept != source]
            target, *rest = (others[number] for number in random.permutation(len(others)))
            if len(wrong) < CASES:
                wrong.append(passes(task, source, target, rest[0][2], control) is True)
            answers = [concept[2] for concept in (source, target, *rest[:6])]
            if len(right) < CASES and can_do(task, source, answers):
                right.append(passes(task, source, target, source[2], control) is True)
        print(f"| {name} | {sum(wrong)} of {CASES} | {sum(right)} of {CASES} |", flush=True)


def marks():
    print("| Encoder | Protocol | Matrices with a mark | Number pairs marked |\n|---|---|---|---|")
    for model, protocol in itertools.product(catalogue.ENCODERS, ("paper", "default")):
        study, label = atlas.shipped(model), catalogue.label(model)
        large = sorted({e["category"] for e in study.entries if len(study.of(e["category"])) >= 10})
        marked = [
            explorer.overlap(model, a, against=b, protocol=protocol).table["significant"].any()
            for a, b in itertools.combinations(large, 2)
        ]
        number = explorer.overlap(model, "Number", protocol=protocol).table["significant"].mean()
        print(f"| {label} | {protocol} | {sum(marked)} of {len(marked)} | {number:.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cues", "marks"])
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--control", default="cue")
    options = parser.parse_intermixed_args()
    marks() if options.what == "marks" else cues(options.tasks, options.tuning, options.control)
