"""Made-up input."""

import numpy as np


def treebank_text(seed=0, sentences=400):
    """CoNLL-U with many lemmas and plurals in -s, so that even a random model shows Number."""
    random, lines = np.random.default_rng(seed), []
    stems = [
        "".join(random.choice(list("bdfgklmnprt"), 2)) + random.choice(["a", "o", "ino"])
        for _ in range(300)
    ]
    for _ in range(sentences):
        for number in range(1, 7):
            stem, plural = random.choice(stems), random.random() < 0.4
            tag = "NOUN" if number % 2 else "ADJ"
            features = f"Number={'Plur' if plural else 'Sing'}"
            lines.append(
                f"{number}\t{stem}{'s' * plural}\t{stem}\t{tag}\t_\t{features}\t0\troot\t_\t_"
            )
        lines.append("")
    return "\n".join(lines) + "\n"
