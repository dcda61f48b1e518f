# Reads cases as JSON, fits each, and prints the answers as JSON. See record_r.py.
suppressMessages(for (name in c("MASS", "splines", "statmod", "sandwich", "fixest", "jsonlite")) {
  library(name, character.only = TRUE)
})

newey <- function(formula, data, lags) {
  fit <- lm(formula, data)
  list(coefficients = coef(fit), covariance = NeweyWest(fit, lags, prewhite = FALSE, adjust = TRUE))
}

answer <- function(case) {
  rows <- read.csv(case$file)
  fit <- eval(parse(text = case$call))
  if (!is.null(fit$covariance)) {
    return(list(coefficients = I(fit$coefficients), errors = I(sqrt(diag(fit$covariance)))))
  }
  table <- if (inherits(fit, "fixest")) coeftable(fit) else coef(summary(fit))
  found <- list(coefficients = I(table[, 1]), errors = I(table[, 2]), rows = nobs(fit))
  if (inherits(fit, "rlm")) return(c(found, scale = fit$s))
  found$p <- I(table[, 4])
  if (inherits(fit, "fixest")) return(found)
  found <- c(found, deviance = deviance(fit), residual_df = df.residual(fit), theta = fit$theta)
  found$log_likelihood <- tryCatch(as.numeric(logLik(fit)), error = function(e) NA)
  found$cook <- max(cooks.distance(fit), na.rm = TRUE)
  is_glm <- inherits(fit, "glm")
  if (!anyNA(coef(fit)) && length(coef(fit)) > 1 && attr(terms(fit), "intercept")) {
    tests <- car::Anova(fit, test.statistic = if (is_glm) "Wald" else "F")
    if (!is_glm) tests <- tests[-nrow(tests), ]
    found$tests <- I(if (is_glm) tests$Chisq / tests$Df else tests$`F value`)
  }
  if (!is_glm && is.null(weights(fit))) {
    found$intervals <- suppressWarnings(predict(fit, rows[1:3, ], interval = "prediction")[, 2:3])
  }
  found
}

cases <- fromJSON(file("stdin"), simplifyVector = FALSE)
cat(toJSON(lapply(cases, answer), digits = I(12), auto_unbox = TRUE, na = "null"))
