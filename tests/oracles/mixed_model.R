# Freeze the fits of R's mmrm and nlme to the CDISC pilot trial, as mixed_model.json.
#
# Rscript tests/oracles/mixed_model.R ../shared/cohorts/cdisc_pilot.csv > tests/oracles/mixed_model.json

library(mmrm)

visits <- read.csv(commandArgs(trailingOnly = TRUE)[1])
first <- visits[visits$days == 0, ]
visits$baseline <- first$adas11[match(visits$participant, first$participant)]
visits$change <- visits$adas11 - visits$baseline
visits$years <- visits$days / 365.25
later <- visits[visits$days > 0 & !is.na(visits$change), ]

# The trial's visits were at weeks 8, 16 and 24. Each person's last score nearest to one of them stands for it.
later$visit <- factor(8 * pmin(pmax(round(later$days / 56), 1), 3))
windowed <- later[!duplicated(later[c("participant", "visit")], fromLast = TRUE), ]
windowed$participant <- factor(windowed$participant)

tight <- mmrm_control(optimizer = "nlminb")
unstructured <- mmrm(change ~ 0 + visit + visit:baseline + us(visit | participant), windowed, control = tight)
unadjusted <- mmrm(change ~ 0 + visit + us(visit | participant), windowed, control = tight)
slopes <- nlme::lme(
  adas11 ~ years,
  random = ~ years | participant,
  data = visits[!is.na(visits$adas11), ],
  control = nlme::lmeControl(msTol = 1e-12, tolerance = 1e-10, niterEM = 200)
)

described <- function(fit) {
  list(
    coefficients = unname(coef(fit)),
    errors = unname(sqrt(diag(vcov(fit)))),
    covariance = unname(VarCorr(fit)),
    log_likelihood = as.numeric(logLik(fit))
  )
}
frozen <- list(
  versions = list(mmrm = as.character(packageVersion("mmrm")), nlme = as.character(packageVersion("nlme"))),
  unstructured = described(unstructured),
  unadjusted = described(unadjusted),
  slopes = list(
    coefficients = unname(nlme::fixef(slopes)),
    errors = unname(sqrt(diag(vcov(slopes)))),
    random_effects = matrix(nlme::getVarCov(slopes), 2),
    noise = slopes$sigma^2,
    log_likelihood = as.numeric(logLik(slopes))
  )
)
cat(jsonlite::toJSON(frozen, digits = 8, auto_unbox = TRUE, pretty = TRUE), "\n", sep = "")
