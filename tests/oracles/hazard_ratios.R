# Freeze R's Cox model of the synthetic people in hazard_ratios.csv, as hazard_ratios.json.
#
# Rscript tests/oracles/hazard_ratios.R
library(survival)
people <- read.csv("tests/oracles/hazard_ratios.csv")
full <- coxph(Surv(years, outcome == "dementia") ~ marker + age + sex + noise, people)
reduced <- update(full, . ~ . - marker)
useless <- update(full, . ~ . - noise)
figures <- function(name, without) {
  ratio <- summary(full)$conf.int[name, c(1, 3, 4)]
  gain <- logLik(full) - logLik(without)
  sprintf('"%s": {"hazard_ratio": %.5f, "low": %.5f, "high": %.5f, "gain": %.5f}', name, ratio[1], ratio[2], ratio[3], gain)
}
writeLines(
  sprintf('{"survival": "%s",\n%s,\n%s}', packageVersion("survival"), figures("marker", reduced), figures("noise", useless)),
  "tests/oracles/hazard_ratios.json"
)
