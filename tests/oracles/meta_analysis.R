# Freeze metafor's random-effects results for some invented cohorts, as meta_analysis.json.
#
# Rscript tests/oracles/meta_analysis.R
library(metafor)
set.seed(1)
case <- function(metric, value, low, high) {
  scale <- switch(metric, c_index = qlogis, observed_expected = log, calibration_slope = identity)
  back <- switch(metric, c_index = plogis, observed_expected = exp, calibration_slope = identity)
  error <- (scale(high) - scale(low)) / (2 * qnorm(0.975))
  fit <- rma(scale(value), sei = error, method = "REML", test = "adhoc", control = list(threshold = 1e-10, maxiter = 1000))
  range <- predict(fit, transf = back)
  list(
    metric = metric, value = value, low = low, high = high,
    pooled = c(range$pred, range$ci.lb, range$ci.ub), new_cohort = c(range$pi.lb, range$pi.ub),
    tau = sqrt(fit$tau2), i_squared = fit$I2 / 100, p_value = fit$QEp
  )
}
drawn <- function(metric, back, centre, cohorts, tau) {
  error <- runif(cohorts, 0.03, 0.3)
  estimate <- rnorm(cohorts, centre, sqrt(error^2 + tau^2))
  case(metric, round(back(estimate), 4), round(back(estimate - 2 * error), 4), round(back(estimate + 1.9 * error), 4))
}
cases <- list(case("observed_expected", c(1, 1), c(0.8, 0.9), c(1.25, 1.1)))
for (cohorts in c(2, 3, 12)) for (tau in c(0, 0.3)) {
  cases <- c(cases, list(
    drawn("c_index", plogis, 1.2, cohorts, tau),
    drawn("observed_expected", exp, 0, cohorts, tau),
    drawn("calibration_slope", identity, 0.9, cohorts, tau)
  ))
}
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = 6)
writeLines(
  sprintf('{"metafor": "%s", "cases": [\n%s\n]}', packageVersion("metafor"), paste(lines, collapse = ",\n")),
  "tests/oracles/meta_analysis.json"
)
