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
