"""Site folders as fedRBE takes them: a `config.yml`, a data file, and perhaps a design file."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import StrictBool, field_validator

from fedomics.errors import InputError, located, some
from fedomics.inputs import limits
from fedomics.inputs.cells import as_text, is_missing, with_text_labels, without_point_zero
from fedomics.inputs.formats.unpacking import read_text_bytes
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.sample_columns import sample_names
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
    reference_batch: StrictBool | str = False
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

    def without_lone_values(self, excluded: list[str]) -> pd.DataFrame:
        """As fedRBE does with `batch_col`, hold back a value that is alone in its batch."""
        values = self.intensities.to_numpy(copy=True)
        for batch in self.samples[BATCH].unique() if self.config.batch_col else ():
            members = (self.samples[BATCH] == batch).to_numpy() & ~self.samples.index.isin(excluded)
            if members.sum() > 1:  # a batch of one sample is refused by name later
                values[np.ix_((~np.isnan(values[:, members])).sum(axis=1) == 1, members)] = np.nan
        return pd.DataFrame(values, self.intensities.index, self.intensities.columns)


def find_config(folder: Path) -> Config | None:
    """None if the folder has no `config.yml` or `config.yaml` that is fedRBE's."""
    for path in (folder / "config.yml", folder / "config.yaml"):
        if path.is_file() and _TOP_KEY.encode() in (text := path.read_bytes()):
            import yaml

            try:
                keys = yaml.safe_load(text)[_TOP_KEY]
                given = {key: value for key, value in keys.items() if value not in (None, "", "None")}
            except (yaml.YAMLError, TypeError, KeyError, AttributeError) as error:
                reason = " ".join(str(error).split()) if isinstance(error, yaml.YAMLError) else "it has no keys"
                raise InputError(f"{path.name}: cannot read the settings under {_TOP_KEY}: {reason}") from None
            return Config.checked(given, path.name, InputError)
    return None


def read_folder(folder: Path, config: Config) -> Prepared:
    names = list(dict.fromkeys([*config.covariates, *filter(None, [config.batch_col])]))
    features_are_rows, source = config.expression_file_flag, config.design_filename or config.data_filename
    design = _read(folder, source, config.design_separator, 0, as_words=True) if config.design_filename else None
    index = 0 if config.index_col is None and features_are_rows else config.index_col
    data = _read(folder, config.data_filename, config.separator, index, as_words=False)

    if design is None:
        if config.batch_col:
            raise InputError("config.yml: batch_col needs a design_filename")
        design = data.reindex(index=data.index.intersection(names)).T if features_are_rows else data
        data = data.drop(names, axis=0 if features_are_rows else 1, errors="ignore")
    elif index is None:
        ids = [name for name, cells in data.items() if set(as_text(cells)) == set(design.index)]
        data = data.drop(columns=ids[:1]).set_axis(as_text(data[ids[0]]), axis=0) if ids else data
    if absent := [name for name in names if name not in design]:
        raise InputError(f"{source}: there is no {some(absent)}, which config.yml names")

    # As in fedRBE, columns of text and empty columns are not data.
    unused = data.columns.difference(sample_names(data))
    unused = unused.difference([name for name, cells in data.items() if cells.dtype.kind in "iuf" and cells.count()])
    if features_are_rows and config.design_filename:
        unused = unused.difference(design.index)
    elif features_are_rows:
        design = design.drop(unused)
    data = data.drop(columns=unused)
    with located(config.data_filename):
        data = pd.DataFrame(as_numbers(data), data.index, data.columns)
    intensities = data if features_are_rows else data.T

    repeated = [*design.index[design.index.duplicated()], *intensities.columns[intensities.columns.duplicated()]]
    if ids := repeated or list(design.index.symmetric_difference(intensities.columns)):
        raise InputError(
            f"{source} and {config.data_filename} must each list every sample once, and do not for {some(ids)}"
        )
    design = design.loc[intensities.columns]
    samples = pd.DataFrame({name: _covariate(design[name]) for name in config.covariates}, design.index)
    samples[BATCH] = as_text(design[config.batch_col]).to_numpy() if config.batch_col else "all"
    for name, cells in samples.items():
        if len(blank := samples.index[is_missing(cells)]):
            raise InputError(f"{source}: {name!r} has no value for {some(blank)}. Fill it in, or remove the sample.")
    if isinstance(config.reference_batch, str) and config.reference_batch not in set(samples[BATCH]):
        raise InputError(f"config.yml: reference_batch {config.reference_batch!r} is not one of this site's batches")
    if config.reference_batch is True and samples[BATCH].nunique() > 1:
        raise InputError("config.yml: this site has several batches, so reference_batch must name one")
    return Prepared(config, intensities, samples)


def _covariate(cells: pd.Series) -> np.ndarray:
    """One spelling for each way of writing an indicator, so that sites agree."""
    text = without_point_zero(as_text(cells))
    return np.array([{"true": "1", "false": "0"}.get(cell.lower(), cell) for cell in text], object)


def _read(folder: Path, name: str, separator: str, index: int | str | None, as_words: bool) -> pd.DataFrame:
    words: dict[str, Any] = {"dtype": str, "keep_default_na": False}
    try:
        data = read_text_bytes(folder / name)
        header = as_text(pd.read_csv(io.BytesIO(data), sep=separator, header=None, nrows=1, **words).iloc[0])
        if len(header) == 1 and set(header[0]) & set("\t,;"):
            raise ValueError("it has one column")
        limits.check_shape(0, len(header))
        options = words if as_words else {} if index is None else {"converters": {index: str.strip}}
        table = pd.read_csv(io.BytesIO(data), sep=separator, index_col=index, low_memory=False, **options)
        limits.check_shape(*table.shape)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (ValueError, IndexError) as error:
        raise InputError(f"{name}: cannot read it with the separator and index_col of config.yml: {error}") from None
    if len(repeated := header[header.duplicated() & (header != "")]):
        raise InputError(f"{name}: {some(repeated.unique())} heads several columns. Make the ids unique.")
    table = table[~(table.replace("", np.nan).isna().all(axis=1) & (as_text(table.index) == ""))]
    return with_text_labels(table)
