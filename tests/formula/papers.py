"""Formulas as someone would type them. The first two are from what tests/oracles/typed_formula.R prints."""

SURVIVAL = """\
name = "A Cox model from R"
source = "Fitted to synthetic people"
kind = "survival"
years = [3, 5]

[inputs]
age = { unit = "years", usual = [62, 90] }
sex = {}
mmse = {}
plasma_ptau217 = { unit = "pg/ml" }
apoe4 = {}
smoking = { categories = ["never", "former", "current"] }

[means]
age = 76.221167
"max(age - 80, 0)^2" = 11.752733
"log(plasma_ptau217)" = -1.035045
apoe4 = 0.528333
"log(plasma_ptau217) * apoe4" = -0.536732

[risk]
baseline_survival = [0.847372, 0.771731]

[risk.coefficients]
age = 0.05771964
"max(age - 80, 0)^2" = 0.00038726
"sex == M" = -0.11113728
"mmse < 26" = 0.87985232
"log(plasma_ptau217)" = 0.52083140
apoe4 = 0.46003472
"smoking == former" = 0.12749454
"smoking == current" = 0.02843424
"log(plasma_ptau217) * apoe4" = 0.03761743
"""

LOGISTIC = """\
name = "A logistic model from R"
source = "Fitted to synthetic people"
kind = "logistic"
years = 5

[inputs]
age = {}
sex = {}
mmse = {}

[risk]
intercept = 0.3166229

[risk.coefficients]
age = 0.0763211
"sex = M" = 0.1410357
MMSE = -0.2638110
"""

POINTS = """\
name = "An invented score"
source = "Made up for these tests"
kind = "points"
years = [3, 5]
allows_for_death = true

[inputs]
age = {}
mmse = {}
apoe4 = { choices = [0, 1, 2], if_absent = 0 }

[risk]
bands = [
    { low = 0, high = 2, risk = [0.02, 0.05] },
    { low = 3, high = 5, risk = [0.15, 0.25] },
    { low = 6, high = 8, risk = [0.4, 0.55] },
]

[risk.points]
"70 <= age < 80" = 1
"age ≥ 80" = 3
"mmse < 27" = 4
"apoe4 >= 1" = 2
"""
