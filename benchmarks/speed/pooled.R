# One step on the pooled sites, as an R user would write it. peers.py gives the job and reads the two marks.
job <- jsonlite::read_json(commandArgs(TRUE)[1])
step <- job$step
suppressMessages({
  library(data.table)
  library(switch(step$method, combat = "sva", limma = , "remove-batch-effect" = "limma", "edgeR"), character.only = TRUE)
})
mark <- function(name) cat(sprintf("%s %.4f\n", name, as.numeric(Sys.time())), file = job$marks, append = TRUE)
read <- function(path) if (endsWith(path, ".gz")) fread(cmd = paste("gzip -dc", shQuote(path))) else fread(path)

sheets <- lapply(job$sites, function(site) cbind(read(site$samples), site = site$name))
pooled <- function(kind) {
  tables <- lapply(job$sites, function(site) read(site[[kind]]))
  features <- Reduce(union, lapply(tables, `[[`, 1))
  values <- do.call(cbind, Map(function(table, sheet) {
    own <- as.matrix(table[, as.character(sheet[[1]]), with = FALSE])
    if (identical(table[[1]], features)) own else own[match(features, table[[1]]), ]
  }, tables, sheets))
  rownames(values) <- features
  values
}
y <- pooled("matrix")
offsets <- if (!is.null(job$sites[[1]]$offsets)) pooled("offsets")
samples <- as.data.frame(rbindlist(sheets, fill = TRUE))
for (name in names(job$variables)) {
  kind <- job$variables[[name]]
  if (is.list(kind)) samples[[name]] <- factor(samples[[name]], unlist(kind))
  if (identical(kind, "within-site")) samples[[name]] <- paste(samples$site, samples[[name]])
}

mark("start")
design <- model.matrix(as.formula(c(step$formula, step$keep)), samples)
tested <- ncol(design)
normalized <- function() {
  kept <- filterByExpr(y, design)
  counts <- DGEList(y[kept, ])
  if (is.null(offsets)) calcNormFactors(counts) else scaleOffset(counts, offsets[kept, ])
}
measured <- function(batches, values) {
  if (!anyNA(y)) return(y)
  y[colSums(rowsum(t(!is.na(y)) * 1, samples$site) >= values) >= batches, ]
}
result <- suppressWarnings(switch(step$method,
  "edger-lrt" = topTags(glmLRT(glmFit(estimateDisp(normalized(), design), design), tested), Inf)$table,
  "edger-ql" = topTags(glmQLFTest(glmQLFit(normalized(), design, legacy = FALSE), tested), Inf)$table,
  voom = topTable(eBayes(lmFit(voom(normalized(), design), design)), tested, Inf),
  limma = topTable(eBayes(lmFit(measured(3, 1), design), trend = isTRUE(step$trend)), tested, Inf),
  "remove-batch-effect" = removeBatchEffect(measured(3, 1), samples$site, design = design),
  combat = ComBat(measured(length(sheets), 2), samples$site, design)
))
mark("end")
fwrite(as.data.table(result, keep.rownames = TRUE), job$out, sep = "\t")
