# The same study in edgeR and limma, on the sites' files pooled. Written by fedomics.
#
#   Rscript reproduce.R SITE_DIR... --out OUT
#
# Each folder needs a counts.* or intensities.* table and a samples.* sheet, as plain or gzipped TSV or CSV with ids in
# the first column. `fedomics export` makes such folders from any others. Each table is compared with the run's own,
# where that is beside this file. The study itself is at the end.

if (!l10n_info()$`UTF-8`) invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
suppressMessages(library(edgeR))
if (packageVersion("edgeR") < "4.4.0") message("Note: fedomics follows edgeR 4.4. This one may estimate other priors.")

arguments <- commandArgs(trailingOnly = TRUE)
flag <- match("--out", arguments)
if (is.na(flag) || flag == length(arguments) || length(arguments) < 3) {
  stop("usage: Rscript reproduce.R SITE_DIR... --out OUT", call. = FALSE)
}
out <- arguments[flag + 1]
if (length(dir(out))) stop(out, " is not empty. Choose a new folder.", call. = FALSE)
folders <- arguments[-c(flag, flag + 1)]
names(folders) <- basename(normalizePath(folders, mustWork = TRUE))
folders <- folders[order(names(folders), method = "radix")]

# edgeR stops Fisher scoring before a few genes have converged. fedomics does not, so let edgeR go on.
local({
  hasty <- mglmLevenberg
  assignInNamespace("mglmLevenberg", function(..., maxit, tol) hasty(..., maxit = 1e5, tol = 1e-13), "edgeR")
})

# Reading ---------------------------------------------------------------------------------------------------------

refuse <- function(...) {
  stop(..., "\nTo get the files as the run read them: fedomics export STUDY.toml SITE_DIR... --out DIR", call. = FALSE)
}

# A site's policy and peers change no table. Its other settings do, and only fedomics reads them.
check_settings <- function(site) {
  for (path in dir(folders[[site]], "^site\\.toml$", full.names = TRUE, ignore.case = TRUE)) {
    lines <- trimws(sub("^\ufeff", "", readLines(path, warn = FALSE, encoding = "UTF-8")))
    lines <- lines[nzchar(lines) & !startsWith(lines, "#")]
    heading <- startsWith(lines, "[")
    section <- ifelse(cumsum(heading) > 0, lines[heading][pmax(cumsum(heading), 1)], lines)
    if (!all(heading | grepl("^\\[? *(policy|peers) *[].=]", section))) {
      refuse("the site.toml of ", site, " has settings that this script cannot apply.")
    }
  }
}

# fedomics puts an apostrophe before text that a spreadsheet would run.
read_cells <- function(path) {
  separator <- if (grepl("\t", readLines(path, 1), useBytes = TRUE)) "\t" else ","
  table <- read.delim(path, sep = separator, colClasses = "character", check.names = FALSE, row.names = NULL,
    strip.white = TRUE, na.strings = character(), encoding = "UTF-8", fill = FALSE)
  as_typed <- function(cells) {
    marked <- startsWith(cells, "'")
    replace(cells, marked, sub("^'([-+=@])", "\\1", cells[marked]))
  }
  setNames(list2DF(lapply(table, as_typed)), as_typed(names(table)))
}

read_text <- function(site, stem) {
  path <- dir(folders[[site]], paste0("^", stem, "\\.(tsv|csv|txt)(\\.gz)?$"), full.names = TRUE, ignore.case = TRUE)
  if (length(path) != 1) refuse(site, " needs one table named ", stem, ".tsv or ", stem, ".csv.")
  unreadable <- function(problem) refuse(path, " is not a plain table: ", conditionMessage(problem))
  tryCatch(read_cells(path), error = unreadable)
}

is_missing <- function(cells) tolower(cells) %in% c("", "na", "n/a", "#n/a", "nan", "null")

as_numbers <- function(cells, place) {
  numbers <- suppressWarnings(as.numeric(cells))
  if (!all(is_missing(cells[is.na(numbers)]))) refuse(place, " has text where R needs a number.")
  numbers
}

# Each cell's place among the levels. Another letter case is the same level.
level_of <- function(cells, levels) {
  ifelse(cells %in% levels, match(cells, levels), match(tolower(cells), tolower(levels)))
}

read_sheet <- function(site, columns, keep, drop_missing) {
  check_settings(site)
  sheet <- read_text(site, "samples")
  place_of <- function(name) level_of(name, names(sheet)[-1]) + 1
  # An exported sheet lists only the samples that were kept, and may lack the column.
  for (rule in Filter(function(rule) !is.na(place_of(rule$column)), keep)) {
    sheet <- sheet[rule$levels[level_of(sheet[[place_of(rule$column)]], rule$levels)] %in% rule$values, , drop = FALSE]
  }
  typed <- data.frame(.id = sheet[[1]], site = rep(site, nrow(sheet)))
  typed$.last <- if (is.null(sheet[[".last_batch"]])) logical(nrow(sheet)) else sheet[[".last_batch"]] == "1"
  for (name in names(columns)) {
    column <- columns[[name]]
    place <- paste0("the column ", column$column, " of ", site)
    if (is.na(place_of(column$column))) refuse(place, " is missing.")
    cells <- sheet[[place_of(column$column)]]
    typed[[name]] <- switch(column$kind,
      number = as_numbers(cells, place),
      nested = ifelse(is_missing(cells), NA, paste(site, cells, sep = "\t")),
      factor = factor(level_of(cells, column$levels), seq_along(column$levels), column$levels))
    if (anyNA(typed[[name]][!(drop_missing & is_missing(cells))])) refuse(place, " has a missing or unknown value.")
  }
  na.omit(typed)
}

pool_samples <- function(columns, keep, drop_missing) {
  sheet <- do.call(rbind, lapply(names(folders), read_sheet, columns, keep, drop_missing))
  for (name in setdiff(names(Filter(is.character, sheet)), ".id")) {
    sheet[[name]] <- factor(sheet[[name]], sort(unique(sheet[[name]]), method = "radix"))
  }
  sheet
}

check_cohort <- function(sites, count) {
  if (!setequal(sites, names(folders))) {
    stop("give a folder for each of the run's sites, under its name: ", toString(sites), call. = FALSE)
  }
  if (any(count != nrow(samples))) refuse("the run had ", count, " samples, and these folders have ", nrow(samples), ".")
}

not_features <- paste0("^((__)?(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)",
  "|n_(unmapped|multimapping|nofeature|ambiguous)|(grand )?totals?|sum|)$")

read_matrix <- function(site, stem, rules) {
  table <- read_text(site, stem)
  own <- samples$.id[samples$site == site]
  if (!all(own %in% names(table)[-1])) refuse("the ", stem, " of ", site, " have no column for some sample ids.")
  values <- as_numbers(unlist(table[-1][own], use.names = FALSE), paste("the table of", stem, "of", site))
  values <- matrix(values, nrow(table), dimnames = list(table[[1]], own))
  if (any(grepl(not_features, table[[1]], ignore.case = TRUE))) {
    refuse("the ", stem, " of ", site, " have rows that are not features.")
  }
  if (rules$strip_versions) rownames(values) <- sub("^(ENS[A-Z]*[0-9]+|[NX][MRP]_[0-9]+)\\.[0-9]+(_PAR_Y)?$", "\\1\\2",
    rownames(values))
  if (stem == "intensities" && rules$zeros == "missing") values[values == 0] <- NA
  if (rules$duplicates == "sum" && anyDuplicated(rownames(values))) {
    if (!stem %in% c("counts", "intensities")) refuse("the ", stem, " of ", site, " have several rows for one feature.")
    seen <- rowsum(1 * !is.na(values), rownames(values), reorder = FALSE)
    values <- replace(rowsum(values, rownames(values), reorder = FALSE, na.rm = TRUE), seen == 0, NA)
  }
  if (stem == "intensities") values[rowSums(!is.na(values)) < rules$min_site_values, ] <- NA
  values
}

# Counts keep the features that every site lists.
pool_values <- function(stem, rules) {
  tables <- lapply(names(folders), read_matrix, stem, rules)
  features <- unique(Reduce(if (stem == "intensities") union else intersect, lapply(tables, rownames)))
  values <- do.call(cbind, lapply(tables, function(table) table[match(features, rownames(table)), , drop = FALSE]))
  `rownames<-`(values, features)
}

# Writing ---------------------------------------------------------------------------------------------------------

run_folder <- dirname(gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE))

# Differences are relative to 1 + |R's value|, and p-values are compared as logs. An unshrunk change can be infinite.
compare_with_run <- function(table, name) {
  path <- file.path(run_folder, name)
  if (!isTRUE(file.exists(path))) return(message(name, ": not compared, as the run's table is not beside this script"))
  run <- read_cells(path)
  rows <- match(rownames(table), run[[1]])
  differences <- vapply(setdiff(intersect(names(table), names(run)[-1]), "unshrunk.logFC"), function(column) {
    scale <- if (column %in% c("PValue", "FDR", "P.Value", "adj.P.Val")) function(p) log(p + 1e-300) else identity
    ours <- scale(table[[column]])
    quantile(abs(scale(as_numbers(run[[column]], path))[rows] - ours) / (1 + abs(ours)), c(0.5, 0.99), na.rm = TRUE)
  }, numeric(2))
  usual <- apply(cbind(0, differences), 1, max, na.rm = TRUE)
  lone <- c(sum(is.na(rows)), nrow(run) - sum(!is.na(rows)))
  message(name, if (any(lone > 0, usual > c(0.01, 0.1))) " DIFFERS from the run's: " else " agrees with the run's: ",
    if (any(lone > 0)) sprintf("%d features are only here and %d only there; ", lone[1], lone[2]),
    sprintf("half of the features are within %.2g, and 99%% within %.2g", usual[1], usual[2]))
}

# A spreadsheet would run a cell that starts like a formula.
as_text <- function(cells) {
  cells <- ifelse(grepl("^-[0-9.]+$", cells), cells, sub("^([=@]|[-+].)", "'\\1", cells))
  ifelse(grepl('["\t\r\n]', cells), paste0('"', gsub('"', '""', cells), '"'), cells)
}

save_table <- function(table, ...) {
  table <- as.data.frame(table, optional = TRUE)
  name <- paste0(file.path(...), ".tsv")
  dir.create(dirname(file.path(out, name)), recursive = TRUE, showWarnings = FALSE)
  rows <- do.call(paste, c(list(as_text(rownames(table))), unname(table), sep = "\t"))
  writeLines(c(paste(c("feature", as_text(names(table))), collapse = "\t"), rows), file.path(out, name), useBytes = TRUE)
  compare_with_run(table, name)
}

save_by_site <- function(values, step, name) {
  for (site in levels(samples$site)) {
    own <- values[, samples$site == site, drop = FALSE]
    save_table(own[rowSums(!is.na(own)) > 0, , drop = FALSE], "sites", site, step, name)
  }
}

# Designs ---------------------------------------------------------------------------------------------------------

# Without the columns that repeat earlier ones, as when a site lacks a level.
independent <- function(design) {
  decomposed <- qr(design)
  design[, sort(head(decomposed$pivot, decomposed$rank)), drop = FALSE]
}

design_of <- function(formula) {
  sheet <- samples
  sheet[vapply(sheet, nlevels, 1) == 1] <- 1
  independent(model.matrix(formula, sheet))
}

# The product of some factors' indicators and some numbers, which have no level.
column_of <- function(variables, levels) {
  Reduce(`*`, Map(function(name, level) if (nzchar(level)) samples[[name]] == level else samples[[name]], variables, levels), 1)
}

contrast_of <- function(design, columns, weights) {
  if (!all(table(colnames(design))[columns] %in% 1)) stop("R gives two columns one name. Rename a variable or level.")
  replace(numeric(ncol(design)), match(columns, colnames(design)), weights)
}

# Counts ----------------------------------------------------------------------------------------------------------

# TMM's reference is the mean profile of all samples. edgeR's own choice is one patient's profile.
norm_factors <- function(counts, method) {
  if (method == "given") return(samples$norm_factor)
  if (method != "TMM") return(calcNormFactors(counts, method = method))
  sizes <- colSums(counts)
  reference <- drop(counts %*% (mean(sizes) / sizes)) / length(sizes)
  factors <- calcNormFactors(cbind(reference, counts), refColumn = 1)[-1]
  factors / exp(mean(log(factors)))
}

normalised <- function(counts, method) DGEList(counts, norm.factors = norm_factors(counts, method))

# tximport's recipe for edgeR.
with_lengths <- function(counts, lengths, method) {
  logs <- log(lengths[rownames(counts), , drop = FALSE])
  logs <- logs - rowMeans(logs)
  corrected <- counts / exp(logs)
  scaleOffset(DGEList(counts), sweep(logs, 2, log(colSums(corrected) * norm_factors(corrected, method)), "+"))
}

# The dispersion that glmQLFit estimates. Where a gene has no counts in a group, one pivot of its information goes to
# zero, and edgeR's likelihood jumps by 11.5 whenever that pivot crosses 1e-10. Its search can stop at such a jump. So
# those samples are left out of that gene's likelihood, as estimateDisp leaves them out.
abundant_dispersion <- function(y, design) {
  share <- chooseLowessSpan(nrow(y) * sqrt(ncol(y) - ncol(design)), small.n = 20, min.span = 0.02)
  top <- head(order(aveLogCPM(y), decreasing = TRUE), ceiling(share * nrow(y)))
  top <- top[rowSums(y$counts)[top] >= 5]
  counts <- y$counts[top, , drop = FALSE]
  offsets <- expandAsMatrix(getOffset(y), dim(y))[top, , drop = FALSE]
  used <- counts > 0 | glmFit(counts, design, 0.05, offsets, prior.count = 0)$fitted.values > 1e-4
  likelihood_of <- function(genes, dispersion) {
    own <- used[genes[1], ]
    smaller <- independent(design[own, , drop = FALSE])
    if (ncol(smaller) == sum(own)) return(0)
    sum(adjustedProfileLik(dispersion, counts[genes, own, drop = FALSE], smaller, offsets[genes, own, drop = FALSE]))
  }
  alike <- split(seq_along(top), apply(used, 1, paste, collapse = ""))
  likelihood <- function(root) sum(vapply(alike, likelihood_of, 0, root^4))
  optimize(likelihood, c(0, 4^0.25), maximum = TRUE, tol = 1e-5)$maximum^4
}

# Tests a fit against a smaller design. Given contrasts, edgeR would rotate the design, and then misfit pairs of zeros.
against <- function(test, fit, smaller) {
  fit$design <- independent(cbind(smaller, fit$design))
  test(fit, coef = seq(ncol(smaller) + 1, ncol(fit$design)))
}

tags <- function(test, fold_changes) {
  table <- topTags(test, Inf, sort.by = "none")$table
  changes <- startsWith(names(table), "logFC")
  cbind(setNames(table[changes][seq_along(fold_changes)], fold_changes), table[!changes])
}

# Log values ------------------------------------------------------------------------------------------------------

# Those with values at three sites and, in all samples and in each group, five values or none.
measured_widely <- function(values, groupings) {
  per <- function(group) rowsum(t(1 * !is.na(values)), group)
  wide <- colSums(per(samples$site) > 0) >= min(3, nlevels(samples$site))
  for (group in c(list(rep(1, nrow(samples))), lapply(groupings, function(names) interaction(samples[names])))) {
    wide <- wide & colSums(per(group) > 0 & per(group) < pmin(5, drop(rowsum(rep(1, length(group)), group)))) == 0
  }
  values[wide, , drop = FALSE]
}

# The contrasts become coefficients, because contrasts.fit is approximate with weights or missing values.
moderated <- function(y, design, contrast, fold_changes, lfc, ...) {
  tested <- contrastAsCoef(design, contrast, first = FALSE)
  fit <- lmFit(y, `colnames<-`(tested$design, NULL))
  fit <- if (lfc > 0) treat(fit, lfc = lfc, ...) else eBayes(fit, ...)
  table <- topTable(fit, tested$coef, Inf, sort.by = "none")
  `names<-`(table, replace(names(table), seq_along(fold_changes), fold_changes))
}

# The moderated F test of one design against a smaller one.
moderated_against <- function(y, design, smaller, ...) {
  full <- eBayes(lmFit(y, design), ...)
  null <- lmFit(y, smaller)
  squares <- function(fit) ifelse(fit$df.residual > 0, fit$sigma^2 * fit$df.residual, 0)
  df <- ifelse(null$df.residual > full$df.residual, null$df.residual - full$df.residual, NA)
  f <- (squares(null) - squares(full)) / df / full$s2.post
  p <- pf(f, df, full$df.total, lower.tail = FALSE)
  data.frame(AveExpr = full$Amean, F = f, P.Value = p, adj.P.Val = p.adjust(p, "BH"), row.names = rownames(full))
}

# ComBat needs two values in every batch, and every kept coefficient.
fit_for_combat <- function(values, batch, kept) {
  design <- cbind(model.matrix(~ 0 + batch), kept[, -1, drop = FALSE])
  usable <- function(seen) all(table(batch[seen]) >= 2) && qr(design[seen, ])$rank == ncol(design)
  values[apply(!is.na(values), 1, usable), , drop = FALSE]
}

# The study -------------------------------------------------------------------------------------------------------
