# Times one pooled analysis on data already in memory. Called by linear.py, which writes the files.
suppressMessages({library(edgeR); library(sva)})
arguments <- commandArgs(TRUE)
sheet <- read.delim(file.path(arguments[1], "sheet.tsv"), stringsAsFactors = TRUE)
file <- file.path(arguments[1], "values.bin")
y <- matrix(readBin(file, "double", file.size(file) / 8), ncol = nrow(sheet))
design <- model.matrix(as.formula(arguments[3]), sheet)
analysis <- switch(arguments[2],
  "remove-batch-effect" = function() removeBatchEffect(y, sheet$site, design = design),
  combat = function() ComBat(y, sheet$site, design),
  limma = function() topTable(eBayes(lmFit(y, design), trend = TRUE), ncol(design), Inf),
  voom = function() {
    weighted <- voom(calcNormFactors(DGEList(y[filterByExpr(y, design), ])), design)
    topTable(eBayes(lmFit(weighted, design)), ncol(design), Inf)
  })
times <- replicate(as.integer(arguments[4]), system.time(suppressWarnings(suppressMessages(analysis())))[["elapsed"]])
cat("\n", median(times))
