"""A synthetic cohort in the ADNIMERGE layout, whose every risk is known. It is never evidence of accuracy."""

from forecog.cohort.simulation.simulation import Simulation, simulate_cohort
