"""Small made-up sensor tables for the tests of files and commands."""

import numpy as np
import pandas as pd

GASES = np.array(["éthanol", "007", "NA"])


def readings(n_rows=60, seed=0, shift=0.0):
    """Rows sorted by class, with an identifier, three measurements and a category."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) * 3 // n_rows
    return pd.DataFrame(
        {
            "sample": [f"{seed * 1000 + row:05d}" for row in range(n_rows)],
            "resistance": rng.normal(15000 + 3000 * (y + shift), 500).round(2),
            "slope": rng.normal(y - 1 + shift, 0.2).round(3),
            "count": rng.poisson(1500 + 200 * y),
            "site": rng.choice(["north", "Zürich"], n_rows),
            "gas": GASES[y],
        }
    )


def read_output(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)
