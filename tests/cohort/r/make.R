# Writes the two samples, of invented people. The labelled columns are built as the haven package builds them.
labelled <- function(values, labels, ...) {
  structure(values, labels = labels, ..., class = c("haven_labelled", "vctrs_vctr", "double"))
}
dates <- c("2020-01-10", "2021-01-10", "2020-03-04")

visits <- data.frame(
  participant = c(1L, 1L, 2L), date = as.Date(dates), diagnosis = factor(c("MCI", "Dementia", "CN")),
  sex = c("F", NA, "M"), cdr = c(0.5, 1, 0), mmse = c(27L, NA, NA), smoker = c(FALSE, FALSE, TRUE)
)
save(visits, file = "factors.rda", compress = "xz")

visits$date <- as.POSIXct(paste(dates, "00:30"), tz = "Europe/Paris")
visits$diagnosis <- labelled(c(2, 3, 1), c(Normal = 1, MCI = 2, Dementia = 3))
visits$mmse <- labelled(c(27, -9, 99), c(Refused = -9), na_values = 99)
class(visits) <- c("tbl_df", "tbl", "data.frame")
saveRDS(visits, "labelled.rds")

# A workspace whose table has a column of each awkward type, beside objects that are no tables.
types <- data.frame(participant = c("Zoë", "B", NA), flag = c(TRUE, NA, FALSE), count = 1:3)
types$wait <- as.difftime(c(1, 52, NA), units = "weeks")
types$smoker <- addNA(factor(c("no", NA, "yes")))
types$scaled <- scale(c(1, 2, 3))
types$outcome <- survival::Surv(c(1, 2.5, 3), c(0, 1, 0))
types$seen <- as.POSIXlt(c(dates[1:2], NA), tz = "Europe/Paris")
types$drugs <- list("a", c("b", "c"), NULL)
types$grade <- structure(c("a", "b", "x"), labels = c(Good = "a", Poor = "b"), na_values = "x", label = "Overall grade")
types$score <- labelled(c(27, 97, 98), c(Refused = 97), na_range = c(90, 99))
fit <- lm(count ~ flag, types)
double <- function(x) 2 * x
save(fit, types, double, file = "workspace.RData")
saveRDS(list(people = data.frame(participant = 1:2), none = 1, visits = visits), "list.rds")
