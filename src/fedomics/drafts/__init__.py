"""`fedomics init`: a study file or a `site.toml`, drafted from a folder for a person to finish."""
