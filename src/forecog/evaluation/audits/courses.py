"""Each person's course, split at each of their visits into what was known then and what came later."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecog.cohort import Cohort

_MOST_SERIES = 8
_HORIZONS = (1, 2, 3, 5)
_FIRST_VISITS = 6

Facts = dict[str, pd.Series]


class Courses:
    """A cohort's visits, with facts for each as numbers. A later fact is named by words for a message.

    `changing` names the user's own inputs that change from visit to visit, of which a fixed one may be a summary.
    """

    def __init__(self, cohort: Cohort, changing: Sequence[str]) -> None:
        rows = cohort.visits
        everyone, diagnosis = rows["participant"], rows["diagnosis"]
        self.visits = visits = rows[cohort.is_visit]
        self.person = pd.factorize(visits["participant"])[0]
        self.is_first = np.diff(self.person, prepend=-1) != 0
        self._people = visits.groupby(self.person, sort=False)
        self._end = rows["years"].groupby(everyone).transform("max")[visits.index]
        self._first_time = {
            stage: rows["years"].where(diagnosis.isin(among)).groupby(everyone).transform("min")[visits.index]
            for stage, among in (("impairment", ["MCI", "dementia"]), ("dementia", ["dementia"]), ("death", ["dead"]))
        }
        self.dies = self._first_time["death"].notna().to_numpy()

        numbers = {name: each for name, each in cohort.measures.items() if each.kind != "category"}
        self._scores = self._fullest([name for name, each in numbers.items() if each.score])
        others = [name for name, each in numbers.items() if each.modality != "other" and not each.score]
        self._others = self._fullest(others)
        self._own = self._fullest([name for name in changing if name in numbers])

    def at_visits(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What was known at each visit, and what came after it."""
        known, later = self._known(self._scores + self._others), self._outcomes()
        number, years = self._people.cumcount(), self.visits["years"]
        known |= {"years": years, "visit": number} | {f"visit {at}": number.eq(at) for at in range(_FIRST_VISITS)}
        later["the time to the next visit"] = self._people["years"].shift(-1) - years
        later["which visit is the last"] = self._people.cumcount(ascending=False).eq(0)
        later["where follow-up ends"] = self._end.eq(years)
        for name in self._scores:
            people, values = self._people[name], self.visits[name]
            known |= {f"first {name}": people.transform("first"), f"previous {name}": people.shift().fillna(values)}
            later |= {f"the next visit's {name}": people.shift(-1), **self._summaries(name)}
        return pd.DataFrame(known), pd.DataFrame(later)

    def at_entry(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The same for a column that is fixed for each person. Only the rows of first visits are of use."""
        series, later = self._scores + self._others + self._own, self._outcomes()
        for name in series:
            if name != "age" and (self._people[name].std() > 0).any():
                later |= self._summaries(name)
        return pd.DataFrame(self._known(series)), pd.DataFrame(later)

    def _fullest(self, names: list[str]) -> list[str]:
        return list(self.visits[names].count().nlargest(_MOST_SERIES).index)

    def _known(self, series: list[str]) -> Facts:
        visits = self.visits
        known = {f"{name} now": visits[name] for name in series}
        known |= {f"no {name}": visits[name].isna() for name in series}
        known["date"] = (visits["date"] - visits["date"].min()).dt.days
        for name in visits.columns.intersection(["diagnosis", "sex", "site", "cohort"]):
            levels = visits[name].value_counts().index[:_MOST_SERIES]
            known |= {f"{name} {level}": visits[name].eq(level) for level in levels}
        return known

    def _outcomes(self) -> Facts:
        years = self.visits["years"]
        later = {
            "the number of visits still to come": self._people.cumcount(ascending=False),
            "the time to the last visit": self._people["years"].transform("last") - years,
            "the time to the end of follow-up": self._end - years,
        }
        for stage, time in self._first_time.items():
            ahead, at_risk = time - years, ~(time <= years)
            later[f"who goes on to {stage}"] = ahead.notna().astype(float).where(at_risk)
            later[f"the time to {stage}"] = ahead.where(at_risk)
            for horizon in _HORIZONS:
                later[f"who reaches {stage} by year {horizon}"] = ahead.le(horizon).astype(float).where(at_risk)
        next_diagnosis = self._people["diagnosis"].shift(-1)
        later["the next visit's diagnosis"] = next_diagnosis.eq("dementia").astype(float).where(next_diagnosis.notna())
        return later

    def _summaries(self, name: str) -> Facts:
        """A measure's summaries over all of a person's visits, for people who have it more than once."""
        people, values = self._people[name], self.visits[name]
        words = {"last": "last", "lowest": "min", "highest": "max", "mean": "mean", "spread of": "std"}
        later = {f"each person's {word} {name}": people.transform(summary) for word, summary in words.items()}
        time = self.visits["years"].where(values.notna())
        time -= time.groupby(self.person).transform("mean")
        slope = (time * values).groupby(self.person).transform("sum") / (time**2).groupby(self.person).transform("sum")
        later[f"each person's slope in {name}"] = slope.clip(*slope.quantile([0.01, 0.99]))
        later[f"who declines fastest in {name}"] = slope.rank(pct=True)
        later[f"the line through each person's {name}"] = later[f"each person's mean {name}"] + slope * time
        is_repeated = people.transform("count") > 1
        return {words: facts.where(is_repeated) for words, facts in later.items()}
