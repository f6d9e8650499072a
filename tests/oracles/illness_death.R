# Freezes msm's rates, and its log-likelihood under them, in illness_death.json: Rscript illness_death.R PAQUID_1000.csv
# illness_death.csv is synthetic: tests.illness.STUDIES["registry"].watch(draw_people(40, 0), 0).
library(msm)

fitted <- function(path) {
  visits <- read.csv(path)
  visits$state <- c(nondemented = 1, dementia = 2, dead = 3)[visits$diagnosis]
  visits$state[is.na(visits$state)] <- 99
  visits$older <- (ave(visits$age, visits$participant, FUN = function(age) age[1]) - 75) / 10
  visits <- visits[ave(visits$years, visits$participant, FUN = length) > 1, ]
  model <- msm(
    state ~ years, subject = participant, data = visits, deathexact = 3, censor = 99, censor.states = c(1, 2),
    qmatrix = rbind(c(0, 0.02, 0.03), c(0, 0, 0.12), c(0, 0, 0)), covariates = ~older, center = FALSE, pci = c(3.005, 6.005),
    hessian = FALSE, control = list(maxit = 25, fnscale = nrow(visits))
  )
  # The log rates, then the effects of age and of each later period, for onset, death and death after onset.
  terms <- sapply(model$Qmatrices[1:4], function(q) sprintf("[%.12f, %.12f, %.12f]", q[1, 2], q[1, 3], q[2, 3]))
  sprintf('{"terms": [%s], "log_likelihood": %.8f}', paste(terms, collapse = ", "), -model$minus2loglik / 2)
}

cat(sprintf(
  '{"msm": "%s",\n "synthetic": %s,\n "paquid_1000": %s}\n',
  packageVersion("msm"), fitted("illness_death.csv"), fitted(commandArgs(TRUE)[1])
), file = "illness_death.json")
