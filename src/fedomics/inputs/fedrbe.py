"""Site folders as fedRBE takes them: a `config.yml`, a data file, and perhaps a design file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from pydantic import field_validator

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_numbers, as_text
from fedomics.study.toml import Table

BATCH = "batch"

_TOP_KEY = "flimmaBatchCorrection"


class Config(Table):
    data_filename: str
    separator: str = "\t"
    design_filename: str | None = None
    design_separator: str = "\t"
    expression_file_flag: bool = False
    index_col: int | str | None = None
    covariates: list[str] = []
    batch_col: str | None = None
    normalizationMethod: str | None = None
    min_samples: int = 0
    position: int | None = None
    reference_batch: bool | str = False
    smpc: bool = True  # masking is on either way

    model_config = Table.model_config | {"str_strip_whitespace": False}

    @field_validator("separator", "design_separator")
    @classmethod
    def _one_character(cls, separator: str) -> str:
        if len(separator := separator.replace("\\t", "\t")) != 1:
            raise ValueError('give one character, such as "," or "\\t"')
        return separator

    @field_validator("normalizationMethod")
    @classmethod
    def _known_method(cls, method: str | None) -> str | None:
        if method not in (None, "log2(x+1)"):
            raise ValueError(f'{method!r} is not available. Use "log2(x+1)" or null.')
        return method


class Prepared(NamedTuple):
    config: Config
    intensities: pd.DataFrame  # features by samples
    samples: pd.DataFrame  # the covariates, and BATCH

    @property
    def last_batch(self) -> str | None:
        return self.config.reference_batch if isinstance(self.config.reference_batch, str) else None

    def held_back(self) -> pd.DataFrame:
        """As fedRBE does: without a value that is alone in its batch, and features with under `min_samples` values."""
        values = self.intensities.to_numpy(copy=True)
        for batch in self.samples[BATCH].unique() if self.config.batch_col else ():
            members = (self.samples[BATCH] == batch).to_numpy()
            if members.sum() > 1:  # a batch of one sample is refused by name later
                values[np.ix_((~np.isnan(values[:, members])).sum(axis=1) == 1, members)] = np.nan
        values[(~np.isnan(values)).sum(axis=1) < self.config.min_samples] = np.nan
        return pd.DataFrame(values, self.intensities.index, self.intensities.columns)


def find_config(folder: Path) -> Config | None:
    """None if the folder has no `config.yml` or `config.yaml` that is fedRBE's."""
    for path in (folder / "config.yml", folder / "config.yaml"):
        if path.is_file() and _TOP_KEY.encode() in path.read_bytes():
            try:
                keys = yaml.safe_load(path.read_bytes())[_TOP_KEY]
                given = {key: value for key, value in keys.items() if value not in (None, "", "None")}
            except (yaml.YAMLError, TypeError, KeyError, AttributeError) as error:
                reason = " ".join(str(error).split()) if isinstance(error, yaml.YAMLError) else "it has no keys"
                raise InputError(f"{path.name}: cannot read the settings under {_TOP_KEY}: {reason}") from None
            return Config.checked(given, path.name, InputError)
    return None


def read_folder(folder: Path, config: Config) -> Prepared:
    index = 0 if config.index_col is None and config.expression_file_flag else config.index_col
    data = _read(folder, config.data_filename, config.separator, index)
    names = [*config.covariates, *filter(None, [config.batch_col])]

    if config.design_filename:
        design, source = _read(folder, config.design_filename, config.design_separator, 0), config.design_filename
        if index is None and len(design) == len(data):
            data.index = design.index
    elif config.batch_col:
        raise InputError("config.yml: batch_col needs a design_filename")
    else:
        design, source = data.T if config.expression_file_flag else data, config.data_filename
        data = data.drop(names, axis=0 if config.expression_file_flag else 1, errors="ignore")
    if absent := [name for name in names if name not in design]:
        raise InputError(f"{source}: there is no {some(absent)}, which config.yml names")

    # As in fedRBE, columns of text and empty columns are not data.
    is_data = [pd.to_numeric(cells, errors="coerce").notna().any() for _, cells in data.items()]
    design = (
        design.drop(data.columns[~np.array(is_data, bool)], errors="ignore") if config.expression_file_flag else design
    )
    data = data.loc[:, is_data]
    try:
        data = pd.DataFrame(as_numbers(data), data.index, data.columns)
    except InputError as error:
        raise InputError(f"{config.data_filename}: {error}") from None
    intensities = data if config.expression_file_flag else data.T

    if len(unmatched := design.index.symmetric_difference(intensities.columns)) or design.index.has_duplicates:
        ids = some(unmatched if len(unmatched) else design.index[design.index.duplicated()])
        raise InputError(f"{source} and {config.data_filename} must each list every sample once, and do not for {ids}")
    design = design.loc[intensities.columns]
    samples = design[config.covariates].assign(**{BATCH: design[config.batch_col] if config.batch_col else "all"})
    samples[BATCH] = as_text(samples[BATCH])
    if isinstance(config.reference_batch, str) and config.reference_batch not in set(samples[BATCH]):
        raise InputError(f"config.yml: reference_batch {config.reference_batch!r} is not one of this site's batches")
    if config.reference_batch is True and samples[BATCH].nunique() > 1:
        raise InputError("config.yml: this site has several batches, so reference_batch must name one")
    return Prepared(config, intensities, samples)


def _read(folder: Path, name: str, separator: str, index: int | str | None) -> pd.DataFrame:
    options: dict[str, Any] = {} if index is None else {"index_col": index, "converters": {index: str.strip}}
    try:
        table = pd.read_csv(folder / name, sep=separator, low_memory=False, **options)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except (ValueError, IndexError) as error:
        raise InputError(f"{name}: cannot read it with the separator and index_col of config.yml: {error}") from None
    table = table[~(table.isna().all(axis=1) & (as_text(table.index) == ""))]
    return table.set_axis(as_text(table.index), axis=0).set_axis(as_text(table.columns), axis=1)
