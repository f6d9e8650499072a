# Fits models in R, prints them as a paper would, and freezes R's own predictions.  Rscript typed_formula.R
# The people are synthetic. Needs the packages survival and jsonlite.
library(survival)
set.seed(7)
n <- 600
people <- data.frame(
  age = round(runif(n, 62, 90), 1),
  sex = factor(sample(c("F", "M"), n, TRUE)),
  mmse = sample(22:30, n, TRUE),
  plasma_ptau217 = round(exp(rnorm(n, -1, 0.6)), 3),
  apoe4 = sample(0:2, n, TRUE, c(0.6, 0.3, 0.1)),
  smoking = factor(sample(c("never", "former", "current"), n, TRUE), c("never", "former", "current"))
)
rate <- with(people, 0.05 * exp(0.07 * (age - 75) - 0.2 * (mmse - 27) + 0.6 * (log(plasma_ptau217) + 1) + 0.4 * apoe4))
onset <- rexp(n, rate)
death <- rexp(n, with(people, 0.03 * exp(0.09 * (age - 75) + 0.4 * (sex == "M"))))
people$time <- pmin(onset, death, runif(n, 5, 9))
people$dementia <- people$time == onset

fit <- coxph(
  Surv(time, dementia) ~ age + I(pmax(age - 80, 0)^2) + sex + I(mmse < 26) + log(plasma_ptau217) * apoe4 + smoking,
  people
)
print(fit, digits = 6)
print(fit$means, digits = 6)
at_means <- basehaz(fit, centered = TRUE)
print(exp(-at_means$hazard[findInterval(c(3, 5), at_means$time)]), digits = 6)

logistic <- glm(I(onset < 5) ~ age + sex + mmse, binomial, people)
print(coef(logistic), digits = 6)

new <- people[1:12, 1:6]
risks <- 1 - summary(survfit(fit, new), times = c(3, 5))$surv
frozen <- list(people = new, coxph = unname(t(risks)), logistic = unname(predict(logistic, new, type = "response")))
writeLines(jsonlite::toJSON(frozen, digits = 8, dataframe = "columns"), "typed_formula.json")
