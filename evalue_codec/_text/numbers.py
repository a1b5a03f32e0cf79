"""A tensor's elements as words, and back. Both sides work on their bits, so that none can change unseen."""

import collections
import math
import re
import struct
from collections.abc import Sequence

import numpy as np

from .._format.dtypes import CODES, DTYPES, FLOAT4_PAIR, Array, numpy_dtype
from .._format.text import brief
from .._values.arrays import range_of, widened

FLOAT64 = CODES["float64"]
INTEGER = re.compile(r"-?[0-9]+")
DECIMAL = re.compile(r"-?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|inf|nan)")
BITS = "bits:"

_HALVES = {
    CODES["complex32"]: CODES["float16"],
    CODES["complex64"]: CODES["float32"],
    CODES["complex128"]: FLOAT64,
    FLOAT4_PAIR: CODES["float4_e2m1fn"],
}
_BOOLS = ("False", "True")
_LONGEST_EXACT = 8  # characters. 1024.0 stays so, even in a dtype in which 1000.0 would mean the same.
_MOST_DIGITS = 5  # that a float of two bytes needs
_LONGEST_INTEGER = 21
_KNOWN_WORDS = collections.defaultdict[int, dict[int, str]](dict)  # by dtype, and then by bits


class BadWord(ValueError):
    """A word that is no element of its dtype. `at` is its place among the words."""

    def __init__(self, cause: str, at: int) -> None:
        super().__init__(cause)
        self.at = at


def is_pair(code: int) -> bool:
    """Whether each element is two numbers."""
    return code in _HALVES


def words_of(data: Array, code: int) -> list[str]:
    """Spell each number in some stored bytes."""
    if code == FLOAT4_PAIR:
        data = np.stack([data & 0x0F, data >> 4], axis=-1).reshape(-1)
    code = _HALVES.get(code, code)
    bits = data.view(_unsigned(code))
    if DTYPES[code].name == "bool":
        return [_BOOLS[byte] if byte < 2 else _bits_word(byte, code) for byte in bits.tolist()]
    if range_of(code).whole:
        return list(map(str, widened(bits.view(numpy_dtype(code))).tolist()))
    if DTYPES[code].size > 2:
        return _usual_float_words(bits, code) or _float_words(bits, code)
    return _small_float_words(bits, code)


def bytes_of(words: Sequence[str], code: int) -> Array:
    """The stored bytes that the words spell."""
    half = _HALVES.get(code, code)
    most_bits = 4 if code == FLOAT4_PAIR else DTYPES[half].mask.bit_length() or 8 * DTYPES[half].size
    raw = {at: _raw_bits(word, at, most_bits) for at, word in enumerate(words) if word.startswith(BITS)}
    is_bool = DTYPES[half].name == "bool"
    plain = list(words)
    for at in raw:
        plain[at] = _BOOLS[1] if is_bool else "1"  # which every dtype holds
    read = _bools if is_bool else _integers if range_of(half).whole else _floats
    bits = read(plain, half)
    bits[list(raw)] = list(raw.values())
    return bits[0::2] | bits[1::2] << 4 if code == FLOAT4_PAIR else bits.view(np.uint8)


def double(word: str) -> float:
    """Read a decimal number, unless it would become an infinity or zero."""
    if not DECIMAL.fullmatch(word):
        raise ValueError(f"expected a number, found {brief(word, 30)}")
    number = float(word)
    if math.isinf(number) and not word.endswith("inf"):
        raise ValueError(f"{brief(word, 30)} is too large for a float")
    if not number and word.lower().partition("e")[0].strip("-0."):
        raise ValueError(f"{brief(word, 30)} is too small for a float")
    return number


def _usual_float_words(bits: Array, code: int) -> list[str] | None:
    """Spell floats of four or eight bytes in few calls, unless one of them needs special care."""
    numbers = bits.view(numpy_dtype(code))
    if code == FLOAT64:
        return None if any(map(math.isnan, short := numbers.tolist())) else list(map(repr, short))
    short = list(map(float, numbers.astype(str).tolist()))
    is_kept = all(map(math.isfinite, short)) and struct.pack(f"<{len(short)}f", *short) == bits.tobytes()
    return list(map(repr, short)) if is_kept else None


def _small_float_words(bits: Array, code: int) -> list[str]:
    """A float of one or two bytes has few enough values that the word for each can be kept."""
    known = _KNOWN_WORDS[code]
    patterns = bits.tolist()
    if new := list(set(patterns).difference(known)):
        known.update(zip(new, _float_words(np.array(new, bits.dtype), code), strict=True))
    return list(map(known.__getitem__, patterns))


def _float_words(bits: Array, code: int) -> list[str]:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        exact = widened(bits.view(numpy_dtype(code))).astype(np.float64)
    words = list(map(repr, _shortest(exact, bits, code).tolist()))
    for at in np.flatnonzero(np.isnan(exact) & np.signbit(exact)).tolist():
        words[at] = "-nan"
    for at in np.flatnonzero(~_reads_as(np.array(list(map(float, words))), bits, code)).tolist():
        words[at] = _bits_word(bits.item(at), code)
    return words


def _shortest(exact: Array, bits: Array, code: int) -> Array:
    """For each number, a double of few digits that rounds to it."""
    if code == FLOAT64:
        return exact
    if code == CODES["float32"]:
        short = np.array(list(map(float, bits.view("<f4").astype(str).tolist())))
        return np.where(_reads_as(short, bits, code), short, exact)
    result = exact.copy()
    waiting = np.flatnonzero([len(repr(number)) > _LONGEST_EXACT for number in exact.tolist()])
    for digits in range(1, _MOST_DIGITS + 1):
        short = np.array([float(f"{number:.{digits}g}") for number in exact[waiting].tolist()])
        fits = _reads_as(short, bits[waiting], code)
        result[waiting[fits]] = short[fits]
        waiting = waiting[~fits]
    return result


def _reads_as(numbers: Array, bits: Array, code: int) -> Array:
    found, fits = _rounded(numbers, code)
    result: Array = fits & (found == bits)
    return result


def _rounded(numbers: Array, code: int) -> tuple[Array, Array]:
    """The bits of the nearest numbers of a dtype, and whether each is within its range."""
    if code == FLOAT64:
        return numbers.view("<u8"), np.ones(len(numbers), bool)
    low, high, _, slack = range_of(code)
    with np.errstate(all="ignore"):
        rounded = numbers.astype(np.float32).astype(numpy_dtype(code))
        back = widened(rounded)
        is_within = (low - abs(low) * slack <= numbers) & (numbers <= high + high * slack)
        is_kept = is_within & np.isfinite(back) & ((back != 0) | (numbers == 0))
        fits = is_kept | (back == numbers) | (np.isnan(back) & np.isnan(numbers))
    return rounded.view(_unsigned(code)), fits


def _floats(words: list[str], code: int) -> Array:
    numbers: list[float] = []
    try:
        numbers.extend(map(double, words))
    except ValueError as error:
        raise BadWord(str(error), len(numbers)) from None
    bits, fits = _rounded(np.array(numbers), code)
    for at in np.flatnonzero(~fits).tolist():
        raise _out_of_range(words, at, code)
    return bits


def _integers(words: list[str], code: int) -> Array:
    low, high, _, _ = range_of(code)
    numbers = []
    for at, word in enumerate(words):
        if not INTEGER.fullmatch(word):
            raise BadWord(f"expected a whole number, found {brief(word, 30)}", at)
        if len(word) > _LONGEST_INTEGER or not low <= int(word) <= high:
            raise _out_of_range(words, at, code)
        numbers.append(int(word))
    if mask := DTYPES[code].mask:
        return np.array([number & mask for number in numbers], np.uint8)
    return np.array(numbers, numpy_dtype(code)).view(_unsigned(code))


def _bools(words: list[str], code: int) -> Array:
    for at, word in enumerate(words):
        if word not in _BOOLS:
            raise BadWord(f"expected True or False, found {brief(word, 30)}", at)
    return np.array(list(map(_BOOLS.index, words)), np.uint8)


def _raw_bits(word: str, at: int, most_bits: int) -> int:
    digits = word.removeprefix(BITS)
    if not re.fullmatch(r"[0-9a-fA-F]{1,16}", digits) or int(digits, 16) >> most_bits:
        raise BadWord(f"expected at most {most_bits} bits in hex, found {brief(word, 30)}", at)
    return int(digits, 16)


def _bits_word(bits: int, code: int) -> str:
    return f"{BITS}{bits:0{2 * DTYPES[code].size}x}"


def _out_of_range(words: list[str], at: int, code: int) -> BadWord:
    return BadWord(f"{DTYPES[code].name} cannot hold {words[at][:30]}", at)


def _unsigned(code: int) -> str:
    return f"<u{DTYPES[code].size}"
