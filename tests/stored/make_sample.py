"""Write a sample of today's model and run formats: `python -m tests.stored.make_sample v3`.

Make it again only until its format has been released, and never afterwards. Its people are synthetic.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import forecog
from forecog import files
from tests.synthetic import QUICK

SMALL = QUICK | {
    "ensemble": {"members": ["ridge", "forest", "network", "course"], "trees": 10, "steps": 20, "folds": 2},
    "ktmnet": {"epochs": 30, "filters": 2},
    "span-aed": {"epochs": 300},
    "inputs": ["age", "sex", "apoe4", "faq", "ravlt_immediate", "hippocampus", "icv"],
}
MODELS = {
    "ensemble": {"inputs": [*SMALL["inputs"], "diagnosis", "mmse"]},
    "span-aed": {"harmonise": "field_strength"},
    "ktmnet": {},
    "cox": {},
    "cox-change": {"endpoint": "change(cdr_sb) >= 1", "confirmed": True},
    "logistic": {},
    "elastic-net": {},
    "carry-forward": {},
    "average": {},
}


def main(folder):
    for earlier in ("models", "run"):
        shutil.rmtree(folder / earlier, ignore_errors=True)
    files.remove(folder / "people.csv")
    cohort = forecog.simulate_cohort(200, deaths=True).cohort
    people = forecog.simulate_cohort(20, seed=1).cohort.to_tidy().query("years < 1.5")
    people = people[people["participant"].isin(people["participant"].unique()[:3])]
    files.write_csv(folder / "people.csv", people)
    models = {
        name: forecog.fit(cohort, model=name.removesuffix("-change"), settings=SMALL | settings)
        for name, settings in MODELS.items()
    }
    site = forecog.simulate_cohort(400, seed=2, deaths=True).cohort
    hurried = site.visits.assign(years=site.visits["years"] / 2, origin=site.visits["origin"] / 2)
    models["ensemble-updated"] = forecog.update(models["ensemble"], replace(site, visits=hurried))
    for name, model in models.items():
        model.save(folder / f"models/{name}.forecog")
        files.write_csv(folder / f"models/{name}.csv", model.predict(folder / "people.csv"))
    results = forecog.cross_validate(cohort, task="conversion", models="cox", folds=2, settings=SMALL)
    forecog.write_report(results, folder / "run")
    # Opening a run does not read its figures or tables, which are most of its size.
    for drawn in ("figures", "tables"):
        shutil.rmtree(folder / "run" / drawn)
    files.remove(folder / "run/report.html", folder / "run/.lock")


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1])
