"""Made-up patient tables, with numbers, a flag, categories and gaps."""

import numpy as np
import pandas as pd

PAIN = np.array(["none", "mild", "severe"])


def patients(n_rows=400, seed=0, older=0.0):
    """Return a frame and its labels. Older patients are really ill more often."""
    rng = np.random.default_rng(seed)
    age, pressure, pain = rng.normal(older, 1, n_rows), rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    smoker = rng.random(n_rows) < 0.3
    risk = 1.5 * age + 0.5 * pressure + 1.5 * (pain == 1) + smoker - 0.8 + rng.logistic(size=n_rows)
    frame = pd.DataFrame(
        {
            "age": (55 + 10 * age).round(),
            "pain": PAIN[pain],
            "pressure": np.where(rng.random(n_rows) < 0.05, np.nan, 130 + 15 * pressure),
            "smoker": smoker,
        }
    )
    return frame, np.where(risk > 0, "ill", "well")


def reviews(n_rows=200, seed=0):
    """Return sentences that differ on nearly every row, and their sentiment."""
    rng = np.random.default_rng(seed)
    words = {
        "good": ["wonderful", "superb", "lovely", "great"],
        "bad": ["awful", "dreadful", "poor", "broken"],
    }
    filler = ["the", "room", "was", "and", "our", "meal", "staff", "quite", "very", "view", "bed", "service"]
    labels = rng.choice(list(words), n_rows)
    texts = [
        " ".join(rng.permutation([*rng.choice(filler, 6), rng.choice(words[label])])) for label in labels
    ]
    return pd.DataFrame({"review": texts}), labels


def choice(model, decision):
    return next((item["choice"] for item in model.choices_ if item["decision"] == decision), None)
