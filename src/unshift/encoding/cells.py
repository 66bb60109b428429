"""The one reading of a table, be it a frame or a file: its words, numbers, missing values and columns' kinds.

In a table sorted by class, a row number or a time predicts the label perfectly and the target not at all.
Clear cases are identifiers. The command line asks about a doubtful column, and Python warns of it.
"""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unshift.encoding.words import FLAGS, as_word, word_key

Use = Literal["identifier", "number", "text", "category", "nothing"]
LEFT_OUT = ("identifier", "nothing")

# In a column of numbers only. A category, a label or an identifier "NA" stays as it is.
_MISSING = "(?i)^(|n/?a|n[.]a[.]|nan|null|none|missing|<na>|[-\u2013\u2014]+|[?.]|#n/a|#[a-z/0]+[!?])$"
# Numbers that customarily stand for a missing one, by the `version` of a saved encoder.
_PLACEHOLDERS: dict[int, tuple[float, ...]] = {
    1: (-99, -999, -9999, -99999, -99.9, -999.9, -999.25, 999, 9999, 99999, 999999)
}
_PLACEHOLDERS[2] = (*_PLACEHOLDERS[1], -99.99, -999.99, -32767, -32768)
VERSION = 2

_NUMBER = r"^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
_FORMS = {
    ".": _NUMBER.format(mark=r"\.", group="[, ']"),
    ",": _NUMBER.format(mark=",", group="[. ']"),
}
_ANY_FORM = "|".join(_FORMS.values())
NUMBER_LIKE = r"\W*\d[\W\d]*([eE][+-]?\d+)?"
_LETTERED_CODE = r"^[A-Z]{1,2}\d[\d.]*$"
_QUANTITY = r"\D{0,4}\d+[.,]\d+\D{0,8}|-?\d+ ?\D{1,6}"
_TIME = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-[01]\d|\d\d?:\d\d(:[\d.]+)?"
    r"|\d\d?\.?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})"
    r"([\sT,][\d\s:.,+-]*)?(?i:[ap]m)? ?(Z|UTC|[A-Z]{1,3}T)?([+-][\d:]+)?"
)
_WITH_DAY_AND_YEAR = r"(?=.*\d{4})(\w+\W+){2}\w.*"
# Recent dates as spreadsheet days, as digits such as 20240131, and as Unix seconds and milliseconds.
_DATE_RANGES = ((40_000, 50_000), (19_900_101, 20_501_231), (1.2e9, 2.2e9), (1.2e12, 2.2e12))
_TIME_NAME = re.compile(r"date|date time|(.* )?(timestamp|time stamp|datetime)( .*)?")
_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid)|id .*|index|idx|level 0|index level \d+|unnamed 0( \d+)?"
    r"|(row|line|record|serial) (no|nr|num|number|index)|rownames?"
)

# Cells that the decimal mark is judged by. More find a rare telling cell, and take longer.
_MARK_CELLS = 100_000
# Rows that a column's kind is judged by, fewer in a wide table. More notice rarer cells, and take longer.
_MOST_ROWS, _FEWEST_ROWS, _JUDGED_CELLS = 1000, 200, 200_000
# Up to this many values that repeat may be codes, though they look like dates or numbers.
_FEW_CODES = 10
# With more different words a column may not be categories, and those that occur once are dropped.
_FEW_CATEGORIES = 100
# Higher keeps rarer categories, for a wider matrix.
_MOST_CATEGORIES = 10_000
# Different words that may be typing slips in a column of numbers. More would take codes for numbers.
_MOST_SLIPS = 4
# Fewer would take the names of categories for sentences.
_WORDS_PER_SENTENCE = 4


@dataclass(frozen=True)
class Cells:
    """The named columns of a frame or a file."""

    name: str
    names: tuple[str, ...]
    column: Callable[[str], pa.ChunkedArray]  # a function, so a large file is read a column at a time
    rows: np.ndarray  # each row's number as the user sees it, for messages
    _: KW_ONLY
    decimal: str | None = "."  # None when the numbers can be read either way
    single: Collection[str] = ()  # a file's columns whose type fits in float32
    index: tuple[str, ...] = ()  # the columns that a file itself marks as its index
    frame: pd.DataFrame | None = None  # None for a file

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, keep: np.ndarray) -> Self:
        """Return the rows where `keep` is true."""
        if keep.all():
            return self
        mask, frame = pa.array(keep), None if self.frame is None else self.frame[keep]
        return replace(
            self, column=lambda name: self.column(name).filter(mask), rows=self.rows[keep], frame=frame
        )

    def where(self, position: int, column: str) -> str:
        """Name a cell for a message."""
        return f"{self.name}, row {self.rows[position]}, column {column!r}"


@dataclass(frozen=True)
class Kind:
    """What a column is good for, and why if that is not evident. A doubtful one may mislead a model."""

    use: Use
    reason: str = ""
    is_doubtful: bool = False
    categories: tuple[str, ...] = ()
    natural: Use = "number"  # of a column that is left out: its use if it is named as a feature
    is_flag: bool = False  # true or false, so any other word is a missing value


OBJECTS = Kind("nothing", "holds lists or other objects", True)
_LIKE_THE_LABEL = "has one value for each class, like a copy of the label"


# Cells as words


def from_pandas(column: pd.Series) -> pa.ChunkedArray:
    """Return a frame's column as a file would hold it. Objects that no file holds become empty bytes."""
    column = column.infer_objects()
    if column.dtype.kind in "biufm":
        column = column.dt.total_seconds() if column.dtype.kind == "m" else column
        dtype = {"i": "int64", "u": "uint64"}.get(column.dtype.kind, "float64")  # floats round long codes
        return pa.chunked_array([pa.array(column.to_numpy(dtype, na_value=0), mask=column.isna().to_numpy())])
    if not isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype):
        with contextlib.suppress(pa.ArrowException, OverflowError):  # values of several types
            return pa.table([column], ["cells"])[0]
        if column.dtype.kind == "c" or not column.map(pd.api.types.is_scalar).all():
            return pa.chunked_array([pa.nulls(len(column), pa.binary())])
    return as_text(column)


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_number(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return floats that are all whole as integers, which are written without ".0" or an exponent."""
    if not pa.types.is_floating(column.type):
        return column
    column = column.cast(pa.float64()) if column.type == pa.float16() else column
    column = pc.if_else(pc.is_nan(column), None, column)
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(pa.int64())
    return column


def as_text(column: pa.ChunkedArray | pd.Series) -> pa.ChunkedArray:
    """Return cells as text, exactly as typed."""
    if isinstance(column, pd.Series):
        index, values = pd.factorize(column)
        return pa.chunked_array([[*map(as_word, values)]], "string").take(pa.array(index, mask=index < 0))
    column = whole_if_possible(column)
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.chunked_array(
            [[None if cell is None else str(cell) for cell in column.to_pylist()]], "string"
        )


def distinct_words(column: pa.ChunkedArray | pd.Series) -> tuple[list[str], np.ndarray]:
    """Return a column's distinct cells, without stray spaces and "" if empty, and each row's index."""
    encoded = as_text(column).fill_null("").combine_chunks().dictionary_encode()
    words = [unicodedata.normalize("NFC", word.strip()) for word in encoded.dictionary.to_pylist()]
    return words, encoded.indices.to_numpy()


def words(column: pa.ChunkedArray, dtype: type = str) -> np.ndarray:
    """Return each row's text, without stray spaces and "" if empty. Long texts are best as objects."""
    distinct, index = distinct_words(column)
    return np.array(distinct, dtype)[index]


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()


def holds_byte(column: pa.ChunkedArray, character: str) -> bool:
    """Rule out, far faster than a search of each cell could, that a column of text holds a character."""
    return any(
        character.encode() in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        for chunk in column.chunks
    )


# Missing values


def is_missing(word: str) -> bool:
    return bool(re.match(_MISSING, word))


def tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Prepare text to be numbers: plain digits, spaces and minus signs, and nulls where missing."""
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.match_substring_regex(cells, _MISSING), None, cells)


def ranges_of(X: np.ndarray, version: int = VERSION) -> np.ndarray:
    """Return the lowest and the highest real value of each column.

    A positive placeholder counts: where the source has 999 for "never", a model learns it as a value.
    """
    ranges, negative = _ends(X), [value for value in _PLACEHOLDERS[version] if value < 0]
    for position in np.flatnonzero(_is_among(ranges[0], negative)):
        ranges[:, position] = _ends(X[~_is_among(X[:, position], negative), position])
    return ranges


def placeholders(X: np.ndarray, ranges: np.ndarray, version: int = VERSION) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of values such as -999 that lie over a range's width outside that range."""
    with np.errstate(invalid="ignore", over="ignore"):
        (lowest, highest), (low, high) = _ends(X), 2 * ranges - ranges[::-1]
    columns = np.flatnonzero((lowest < low) | (highest > high))
    part = X[:, columns]
    rows, positions = np.nonzero((part < low[columns]) | (part > high[columns]))
    found = _is_among(part[rows, positions], _PLACEHOLDERS[version])
    return rows[found], columns[positions[found]]


def _ends(X: np.ndarray) -> np.ndarray:
    """The lowest and the highest value along the first axis, or NaN if there is none."""
    return np.array([end.reduce(X, initial=np.nan) for end in (np.fmin, np.fmax)])


def _is_among(values: np.ndarray, wanted: Sequence[float]) -> np.ndarray:
    """Compare as float32, in which a value such as -99.9 may have been stored."""
    return np.isin(values.clip(-1e30, 1e30).astype(np.float32), np.array(wanted, np.float32))


# Cells as numbers


def decimal_mark(columns: Iterable[pa.ChunkedArray], point_is_plain: bool = True) -> str | None:
    """Return the decimal mark of a table's text cells: None if they show none or, like 1,234, fit both."""
    texts = [as_text(column) for column in columns if is_text(column)]
    size = max(_MARK_CELLS // max(len(texts), 1), 20)

    def having(mark: str) -> list[pa.ChunkedArray]:
        """Return cells with the mark from each column in which they are numbers."""
        marked = (c.filter(matches(c, rf"\d\{mark}|\{mark}\d"))[:size] for c in texts if holds_byte(c, mark))
        bare = (_without_unit(tidy(column))[0] for column in marked if len(column))
        return [column for column in bare if matches(column, _ANY_FORM).mean() >= 0.9]

    with_commas = having(",")
    if point_is_plain and not with_commas:
        return "." if any(holds_byte(column, ".") for column in texts) else None
    cells = pa.chunked_array([chunk for c in with_commas + having(".") for chunk in c.chunks], pa.string())
    point, comma = matches(cells, _FORMS["."]), matches(cells, _FORMS[","])
    # A few values that repeat, such as 1,2 and 1,3, may as well be lists.
    if point_is_plain and all(len(pc.unique(c)) <= min(_FEW_CODES, len(c) / 3) for c in with_commas):
        return "." if (point & ~comma).any() else None
    if point.sum() > comma.sum():
        return "."
    # A stray comma must not turn a whole column such as 1.234 into thousands.
    as_thousands = np.sum(point & comma & matches(cells, r"\."))
    return "," if comma.sum() - point.sum() > as_thousands / 10 else None


def matrix_of(table: Cells, names: Sequence[str], flags: Collection[str] = ()) -> np.ndarray:
    """Return columns as floats: float32 where that holds every value of their types. It may be a view."""
    if table.frame is not None:
        frame = table.frame if tuple(names) == table.names else table.frame[list(names)]
        types = set(frame.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
            return np.asarray(frame.to_numpy(np.result_type(np.float32, *types)))
    X = np.empty((len(table), len(names)), np.float64 if set(names) - set(table.single) else np.float32, "F")

    def read(position: int) -> None:
        X[:, position] = numbers(table, names[position], names[position] in flags)

    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
        list((pool.map if len(table) > 20_000 else map)(read, range(len(names))))
    return X


def numbers(table: Cells, name: str, is_flag: bool = False) -> np.ndarray:
    """Return a column as floats, NaN where missing. A cell that is no number is an error that names it."""
    column = table.column(name)
    if is_number(column):
        values, is_bad = column.cast(pa.float64(), safe=False).to_numpy(), np.False_
    else:
        values, is_bad = _parse(as_text(column), table.decimal)
    if (is_bad := (is_bad & (not is_flag)) | np.isinf(values)).any():
        raise ValueError(_why_no_number(table, name, int(is_bad.argmax()), values))
    return values


def _parse(typed: pa.ChunkedArray, mark: str | None) -> tuple[np.ndarray, Any]:
    """Return the numbers in text with this decimal mark, and which cells are neither numbers nor missing."""
    with contextlib.suppress(pa.ArrowInvalid):
        if mark == "." or not holds_byte(typed, "."):
            plain = pc.replace_substring(typed, ",", ".") if mark == "," else typed
            return plain.cast(pa.float64()).to_numpy(), np.False_

    cells, divisor = _without_unit(tidy(typed))
    flags = pc.index_in(pc.utf8_lower(cells), pa.array(list(FLAGS)))
    readable = matches(cells, _FORMS[mark or "."]) & (bool(mark) or ~matches(cells, "[.,]"))
    if not (readable & (is_other := cells.is_valid().to_numpy() & flags.is_null().to_numpy())).any():
        return pc.take(pa.array(FLAGS.values()).cast(pa.float64()), flags).to_numpy(), is_other
    digits = pc.replace_substring_regex(
        pc.if_else(readable, cells, None), "[. ']" if mark == "," else "[, ']", ""
    )
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy() / divisor
    return values, cells.is_valid().to_numpy() & ~readable


def _without_unit(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, float]:
    """Undo a spreadsheet's percent or currency format, if every cell has it. Return what to divide by."""
    for unit in "%$\N{EURO SIGN}\N{POUND SIGN}":
        if pc.all(pc.match_substring(cells, unit)).as_py():
            return pc.utf8_trim_whitespace(
                pc.replace_substring(cells, unit, "")
            ), 100.0 if unit == "%" else 1.0
    return cells, 1.0


def _why_no_number(table: Cells, name: str, row: int, values: np.ndarray) -> str:
    typed = as_text(table.column(name)[row : row + 1])
    cell, place, other = typed[0].as_py()[:60], table.where(row, name), "." if table.decimal == "," else ","
    if table.frame is not None:
        return (
            f"{table.name} has {cell!r} at row {table.rows[row]}, column {name!r} (counting from 0), among "
            "numbers. Correct it or, if these are codes, give the column a categorical type."
        )
    if np.isinf(values[row]):
        advice = "Correct or empty the cell, or leave the column out with --ignore."
        return f"{place}: the value is infinite. {advice}"
    has_other_mark = matches(_without_unit(tidy(typed))[0], _ANY_FORM)[0] and re.search("[.,]", cell)
    if has_other_mark and table.decimal is None:
        return (
            f"{place}: the mark in {cell!r} may be for decimals or for thousands. Give the decimal mark with "
            "--decimal ',' or --decimal '.', or name a column of codes with --categorical."
        )
    return (
        f"{place}: {cell!r} is not a number. "
        + (f"If the file's decimal mark is {other!r}, pass --decimal {other!r}. " if has_other_mark else "")
        + "Correct or empty the cell, or name the column with --ignore, --id or --categorical."
    )


# The kind of a column


def kinds_of(
    sources: Sequence[Cells],
    targets: Sequence[Cells],
    told: Mapping[str, Use],
    features: Collection[str] = (),
    labels: Sequence[np.ndarray] | None = None,
) -> dict[str, Kind]:
    """Return the kind of each column of the first source. `told` has the uses that the user gave.

    `features` are to be learnt from, whatever they look like. `labels` has each source's classes.
    """
    found = []
    for table, y in zip(sources, labels or [np.zeros(len(table)) for table in sources], strict=True):
        names = [name for name in table.names if name not in told]
        size = min(len(table), np.clip(_JUDGED_CELLS // max(len(names), 1), _FEWEST_ROWS, _MOST_ROWS))
        keep, classes = np.zeros(len(table), dtype=bool), pd.factorize(y)[0]
        keep[np.linspace(0, len(table) - 1, size).astype(int)] = True
        kinds = _judge(table, table.take(keep), targets, names, classes[keep])
        if empty := [name for name in names if kinds[name].use == "nothing"]:  # other rows may have values
            kinds |= _judge(table, table, targets, empty, classes)
        found.append(kinds)

    def caution(kind: Kind) -> tuple[bool, bool, int]:
        """Where sources disagree, the most cautious reading comes first."""
        return kind.use != "identifier", not kind.is_doubtful, get_args(Use).index(kind.use)

    kinds = {}
    for name in sources[0].names:
        judged = (own[name] for own in found if name in own)
        kind = Kind(told[name]) if name in told else min(judged, key=caution)
        natural = kind.natural if kind.use in LEFT_OUT else kind.use
        if name in features and kind != OBJECTS:
            kind = Kind(natural, is_flag=kind.is_flag)
        elif name not in told and any(name in table.index for table in sources):
            kind = Kind("identifier", "the file's index", natural=natural)
        kinds[name] = _with_categories(kind, sources, name, features) if kind.use == "category" else kind
    if all(kind.use in LEFT_OUT and kind.natural != "text" for kind in kinds.values()):
        # Numbers that only count, as in a toy example, are then all that the user can have meant.
        for name, kind in kinds.items():
            if (kind.use, kind.natural) == ("identifier", "number"):
                kinds[name] = Kind("number", f"looks like {kind.reason}", True)
    return kinds


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_name_in_words(name)))


def may_identify(name: str) -> bool:
    times = {"date", "time", "datetime", "timestamp"}
    return is_id_name(name) or not times.isdisjoint(_name_in_words(name).split())


@lru_cache(16)
def _name_in_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _judge(
    table: Cells, part: Cells, targets: Sequence[Cells], names: list[str], classes: np.ndarray
) -> dict[str, Kind]:
    """Judge one source's columns by the rows in `part`, whose `classes` these are."""
    part = replace(part, column=cache(part.column))
    types, kinds = {} if table.frame is None else dict(table.frame.dtypes), {}
    for name in names:
        dtype = types.get(name, np.dtype(object))
        if isinstance(dtype, pd.CategoricalDtype):
            # Measurements that were made categorical along with the rest of a frame remain numbers.
            if dtype.categories.dtype.kind != "f" or not _is_varied(len(dtype.categories), len(table)):
                kinds[name] = Kind("category")
        elif dtype.kind not in "biuf" and (kind := _kind_of_words(table, part, targets, name, classes)):
            kinds[name] = kind
    numeric = [name for name in names if name not in kinds]
    return kinds | dict(zip(numeric, _kinds_of_numbers(table, part, numeric, classes), strict=True))


def _kind_of_words(
    table: Cells, part: Cells, targets: Sequence[Cells], name: str, classes: np.ndarray
) -> Kind | None:
    """Return None for numbers, however they are written."""
    # Reading a file asks about any word among its numbers. A frame cannot ask, so all its rows count here.
    asks = table.frame is None
    column = (part if asks else table).column(name)
    if is_number(column):
        return None
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return OBJECTS
    text = as_text(column)
    if not (filled := _examples(text)):
        return Kind("nothing", "empty in the source", natural="category")
    number = rf"(?!.*\d[-/_]\d){NUMBER_LIKE}|(?i:[+-]?inf(inity)?|true|false)"
    if _mostly(filled, _TIME) or not _mostly(filled, number):
        return _kind_of_text(table, part, name, filled, classes)

    values, is_bad = _parse(text, table.decimal)
    if not is_bad.any():
        if _mostly(filled, "(?i)true|false"):
            return replace(_kind_of_text(table, part, name, filled, classes), use="number", is_flag=True)
        if _mostly(filled, r"0\d+", 0.2):
            return replace(_like_an_identifier(table, name, "category"), natural="number")
        if asks or is_id_name(name) or _is_varied(distinct := len(pc.unique(text)), len(text)):
            return None
        # In a frame, text is a type that someone chose: whole numbers in it that repeat are codes.
        if not matches(text, r"[^-\d\s]").any():
            return Kind("category")
        if distinct <= _FEW_CODES:  # so are a few other numbers, if the target has words among them
            text = pa.chunked_array([c for t in (table, *targets) for c in as_text(t.column(name)).chunks])
            is_bad = _parse(text, table.decimal)[1]
        if not is_bad.any():
            return None
    slips, values = pc.unique(text.filter(is_bad)), values[~np.isnan(values)]
    n_codes = matches(pa.chunked_array([slips]), _LETTERED_CODE).sum()
    are_bands = not len(values) and len(slips) <= _FEW_CODES and not _mostly(filled, _ANY_FORM)  # as <5, >5
    if n_codes > _MOST_SLIPS or are_bands:
        return Kind("category")
    distinct = len(np.unique(values))
    are_slips = not n_codes and len(slips) <= min(_MOST_SLIPS, distinct / 10)
    if asks or (are_slips and (_is_varied(distinct, len(values)) or (values % 1).any())):
        return Kind("number")  # reading the numbers names the first slip
    return Kind("category", f"has cells that are not plain numbers, such as {slips[0].as_py()!r}", True)


def _kind_of_text(table: Cells, part: Cells, name: str, filled: list[str], classes: np.ndarray) -> Kind:
    words, index = distinct_words(column := table.column(name))
    index = index[np.array([*map(bool, words)])[index]]
    distinct, n_filled = len(set(words) - {""}), len(index)
    varied = _is_varied(distinct, n_filled)
    many = varied or distinct > _FEW_CATEGORIES
    use: Use = "category"
    if _mostly(filled, _TIME):  # those that repeat may be shifts, months or versions
        most = _FEW_CODES if _mostly(filled, _WITH_DAY_AND_YEAR) else _FEW_CATEGORIES
        if pa.types.is_timestamp(column.type) or not 1 < distinct <= min(n_filled / 2, most):
            return Kind("identifier", "a date or time", natural=use)
    elif _are_sentences([words[i] for i in index[:: max(n_filled // _MOST_ROWS, 1)]], many):
        use = "text"
    if is_id_name(name) and distinct > 1:
        return _like_an_identifier(table, name, use)
    if many and _mostly(filled, _QUANTITY):
        reason = f"holds numbers with text attached, such as {filled[0]!r}"
        return Kind("text" if varied else "category", reason, True)
    if distinct >= 0.9 * n_filled and (varied or use == "text"):
        # Exports are full of remarks and addresses, so a file's sentences are learnt from only when named.
        reason = "different on nearly every row" + "; --text learns from sentences" * (use == "text")
        return Kind(use if use == "text" and table.frame is not None else "identifier", reason, natural=use)
    if varied or (many and use == "text"):
        return Kind(use, f"has {distinct:,} different texts, which is many for categories", True)
    if _mirrors(distinct_words(part.column(name))[1], classes):
        return Kind(use, _LIKE_THE_LABEL, True)
    return Kind(use)


def _are_sentences(sample: list[str], are_many: bool) -> bool:
    """Whether cells have four words or more on average, or are phrases that differ in more than a number."""
    texts = set(sample)
    plain, signed = ({tuple(re.findall(term, t)) for t in texts} for term in (r"\w+", r"\w+|[<>=+-]"))
    if len(texts) == 1 < len(sample) or (len(plain) < len(signed) and not are_many):
        return False  # TF-IDF skips signs, so only categories tell "is < 50" from "is > 50"
    length = np.mean([len(text.split()) for text in texts])
    # Some scripts put no spaces between words.
    are_phrases = length >= 2 or np.mean([text.isascii() for text in texts]) < 0.5
    wordings = {re.sub(r"\d+", "", text) for text in texts}
    return bool(length >= _WORDS_PER_SENTENCE or (are_phrases and _is_varied(len(wordings), len(sample))))


def _kinds_of_numbers(table: Cells, part: Cells, names: list[str], classes: np.ndarray) -> Iterator[Kind]:
    """Measure all columns at once, since there may be thousands, and then judge each."""
    X, order, n_classes = matrix_of(part, names), np.argsort(classes, kind="stable"), len(set(classes))
    ranked, counts = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
    distinct = counts - (ranked[1:] == ranked[:-1]).sum(axis=0)
    are_whole, (low, high) = ~(np.floor(X) < X).any(axis=0), _ends(X)
    in_order = _one_way(X, slice(None), 10)
    in_classes = _one_way(X[order], np.diff(classes[order]) == 0, 30) if n_classes > 1 else in_order
    like_dates = np.any([(start <= low) & (high <= end) for start, end in _DATE_RANGES], axis=0)
    for j, name in enumerate(names):
        whole, has_ten = are_whole[j], counts[j] >= 10
        may_count = whole and has_ten and (distinct[j] == counts[j] or in_order[j])
        if not counts[j]:
            yield Kind("nothing", "empty in the source")
        elif (like_dates[j] or low[j] > 1e9) and _TIME_NAME.fullmatch(_name_in_words(name)):
            yield Kind("identifier", "a date or time")
        elif may_count and (kind := _serial(table, name, in_order[j])):
            yield kind
        elif whole and distinct[j] > 1 and is_id_name(name):
            yield _like_an_identifier(table, name, "number")
        elif in_order[j] or in_classes[j]:
            where = "down the table" if in_order[j] else "within each class"
            yield Kind("number", f"only rises or only falls {where}, like a row number or a time", True)
        elif whole and has_ten and distinct[j] > 1 and like_dates[j]:
            yield Kind("number", f"may hold dates stored as numbers, such as {low[j]:.0f}", True)
        elif whole and distinct[j] == n_classes and _mirrors(np.nan_to_num(X[:, j]), classes):
            yield Kind("number", _LIKE_THE_LABEL, True)
        else:
            yield Kind("number")


def _serial(table: Cells, name: str, in_order: bool) -> Kind | None:
    """Tell whole numbers that count rows or items from those that measure."""
    values, is_named = numbers(table, name), is_id_name(name)
    steps, (low, high) = np.diff(np.sort(values[~np.isnan(values)])), _ends(values)
    # The count may start again once, where a target is stacked below its source.
    counts = in_order and ((steps.min() > 0 and np.median(steps) == 1) or np.sum(np.diff(values) != 1) <= 1)
    # A short count that starts elsewhere may be ages, and a long one years.
    is_long = len(values) >= 100 and low > 0 and not 1600 < low < high < 2100
    if counts and (is_named or low in (0, 1) or is_long):
        return Kind("identifier", "a row number")
    if not is_named and steps.min() > 0 and len(steps) > 30 * np.median(steps):  # measurements would repeat
        return Kind("number", "never repeats, like a serial number", True)
    return None


def _like_an_identifier(table: Cells, name: str, use: Use) -> Kind:
    column = table.column(name).drop_null()
    if pc.count_distinct(column).as_py() >= 0.9 * len(column):
        return Kind("identifier", "an identifier", natural=use)
    return Kind(use, "looks like an identifier, but its values repeat", True)


def _with_categories(kind: Kind, sources: Sequence[Cells], name: str, features: Collection[str]) -> Kind:
    """Add the sorted categories, if they can teach anything. Among many, one that occurs once cannot."""
    counts: Counter[str] = Counter()
    for words, index in (distinct_words(table.column(name)) for table in sources if name in table.names):
        # Spellings stay apart if one source has both.
        earlier = {word_key(word): word for word in counts.keys() - words}
        for word, count in zip(words, np.bincount(index).tolist(), strict=True):
            counts[earlier.get(word_key(word), word)] += count
    fewest = 1 if len(counts) <= _FEW_CATEGORIES else 2
    ranked = sorted((-count, word) for word, count in counts.items() if count >= fewest)[:_MOST_CATEGORIES]
    categories = tuple(sorted((word for _, word in ranked), key=lambda word: (word.casefold(), word)))
    if len(categories) > 1 or (categories and name in features):
        return replace(kind, categories=categories)
    reason = "the same on every source row" if len(counts) < 2 else "hardly a value occurs twice"
    return replace(kind, use="nothing", reason=kind.reason or reason)


def _examples(text: pa.ChunkedArray) -> list[str]:
    """Return a few dozen filled cells from all over a column."""
    text = text.drop_null()
    spread = text.take(np.arange(0, len(text), max(len(text) // 30, 1))).to_pylist()
    examples = [cell.strip() for cell in spread if not is_missing(cell.strip())]
    return examples or tidy(text).drop_null()[:30].to_pylist()


def _mostly(examples: list[str], pattern: str, share: float = 0.5) -> bool:
    return sum(map(bool, map(re.compile(pattern).fullmatch, examples))) >= share * len(examples)


def _is_varied(n_distinct: int, n_filled: int) -> bool:
    return n_distinct > max(n_filled / 2, 10)


def _one_way(X: np.ndarray, steps: slice | np.ndarray, at_least: int) -> np.ndarray:
    """Mark the columns in which those `steps` from row to row nearly all rise, or nearly all fall."""
    X = pd.DataFrame(X).ffill().to_numpy() if np.isnan(X).any() else X
    up, down = ((compare(X[1:], X[:-1])[steps]).sum(axis=0) for compare in (np.greater, np.less))
    return np.asarray((up + down >= at_least) & (np.maximum(up, down) >= 0.97 * (up + down)))


def _mirrors(values: np.ndarray, classes: np.ndarray) -> bool:
    one_a_class = np.zeros(classes.max() + 1)
    one_a_class[classes] = values
    if len(values) < 20 or (one_a_class[classes] != values).any():
        return False
    return 1 < len(np.unique(values)) == len(np.unique(classes)) <= len(values) / 2
