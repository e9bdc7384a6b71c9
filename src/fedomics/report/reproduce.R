# The same study in edgeR and limma, on the sites' files pooled. Written by fedomics.
#
#   Rscript reproduce.R SITE_DIR... --out OUT
#
# Each folder needs a counts.* or intensities.* table and a samples.* sheet, as plain or gzipped TSV or CSV with ids in
# the first column. It does not read site.toml. The study itself is at the end of this file.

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

# Reading and writing ---------------------------------------------------------------------------------------------

read_text <- function(folder, stem) {
  path <- dir(folder, paste0("^", stem, "\\.(tsv|csv|txt)(\\.gz)?$"), full.names = TRUE, ignore.case = TRUE)
  if (length(path) != 1) stop(folder, " needs one table named ", stem, ".tsv or ", stem, ".csv", call. = FALSE)
  separator <- if (grepl("\t", readLines(path, 1))) "\t" else ","
  read.delim(path, sep = separator, colClasses = "character", check.names = FALSE, row.names = NULL,
    strip.white = TRUE, na.strings = c("", "NA", "NaN"), encoding = "UTF-8")
}

read_sheet <- function(site, columns, keep, drop_missing) {
  if (file.exists(file.path(folders[[site]], "site.toml"))) message("Note: ", site, "'s site.toml is not applied.")
  sheet <- read_text(folders[[site]], "samples")
  column <- function(name) {
    place <- match(tolower(name), tolower(names(sheet)))
    if (is.na(place)) stop("the sheet of ", site, " has no column ", name, call. = FALSE)
    sheet[[place]]
  }
  for (rule in keep) sheet <- sheet[tolower(column(rule$column)) %in% tolower(rule$values), , drop = FALSE]
  typed <- data.frame(.id = sheet[[1]], site = site)
  for (name in names(columns)) {
    cells <- column(columns[[name]]$column)
    kind <- columns[[name]]$kind
    typed[[name]] <- switch(kind,
      number = as.numeric(cells),
      nested = ifelse(is.na(cells), NA, paste(site, cells)),
      factor = factor(tolower(cells), tolower(columns[[name]]$levels), columns[[name]]$levels))
    if (anyNA(typed[[name]][!(drop_missing & is.na(cells))])) {
      stop("the sheet of ", site, " has a missing or unknown value of ", columns[[name]]$column, call. = FALSE)
    }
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

read_matrix <- function(site, stem, rules) {
  table <- read_text(folders[[site]], stem)
  own <- samples$.id[samples$site == site]
  values <- matrix(as.numeric(unlist(table[own], use.names = FALSE)), nrow(table), dimnames = list(table[[1]], own))
  if (rules$strip_versions) rownames(values) <- sub("^(ENS[A-Z]*[0-9]+|[NX][MRP]_[0-9]+)\\.[0-9]+(_PAR_Y)?$", "\\1\\2",
    rownames(values))
  if (stem == "intensities" && rules$zeros == "missing") values[values == 0] <- NA
  if (rules$duplicates == "sum" && stem %in% c("counts", "intensities")) {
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

save_table <- function(table, ...) {
  table <- as.data.frame(table, optional = TRUE)
  path <- paste0(file.path(out, ...), ".tsv")
  dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
  # A spreadsheet would run an id that starts like a formula.
  as_text <- function(ids) sub("^([=@]|[-+].)", "'\\1", ids)
  write.table(cbind(as_text(rownames(table)), table), path, sep = "\t", quote = FALSE, row.names = FALSE,
    col.names = c("feature", as_text(names(table))))
}

save_by_site <- function(values, step, name) {
  for (site in levels(samples$site)) {
    own <- values[, samples$site == site, drop = FALSE]
    save_table(own[rowSums(!is.na(own)) > 0, , drop = FALSE], "sites", site, step, name)
  }
}

# Designs ---------------------------------------------------------------------------------------------------------

# Without the columns that repeat earlier ones, as when a site lacks a level.
design_of <- function(formula) {
  sheet <- samples
  sheet[vapply(sheet, nlevels, 1) == 1] <- 1
  design <- model.matrix(formula, sheet)
  decomposed <- qr(design)
  design[, sort(head(decomposed$pivot, decomposed$rank)), drop = FALSE]
}

contrast_of <- function(design, columns, weights) {
  if (!all(table(colnames(design))[columns] %in% 1)) stop("R codes this formula otherwise: add its main effects")
  replace(numeric(ncol(design)), match(columns, colnames(design)), weights)
}

# The contrasts that are all zero in a smaller design.
contrasts_beyond <- function(design, smaller) {
  qr.Q(qr(qr.coef(qr(design), smaller)), complete = TRUE)[, -seq_len(ncol(smaller)), drop = FALSE]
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
