"""Vector operations that numba does not find by itself, as portable LLVM."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BUCKET_KEYS = 8
PAIR_LANES = 16
FOLD_LANES = 16
HASH_LANES = 8
MATCH_LANES = 32
DIMENSIONS = 128  # Of a word vector.
# The running hash is the XOR of each character times SPREAD, rotated right by TURN times its place.
SPREAD, TURN = 0x9E3779B97F4A7C15, 13
BLANK_OUT, KEEP, STOP = range(3)

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _broadcast(builder: Any, value: Any, lanes: int, lane_type: Any = _I32) -> Any:
    empty = ir.VectorType(lane_type, lanes)(None)
    first = builder.insert_element(empty, builder.trunc(value, lane_type), _I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_I32, lanes)(None))


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _compress(builder: Any, values: Any, flags: Any) -> Any:
    """Of 8 values, those whose bit in `flags` is set, moved to the front.

    This becomes one shuffle. LLVM's own compress goes lane by lane on processors without AVX-512.
    """
    orders = bytes(lane for bits in range(256) for lane in sorted(range(8), key=lambda i: ~bits >> i & 1))
    table = builder.module.globals.get("lane_orders") or cgutils.global_constant(
        builder.module, "lane_orders", cgutils.make_bytearray(orders)
    )
    rows = builder.bitcast(table, ir.VectorType(_I8, 8).as_pointer())
    order = builder.zext(builder.load(builder.gep(rows, [builder.zext(flags, _I64)]), align=1), values.type)
    packed = values.type(None)
    for lane in map(_I32, range(8)):
        value = builder.extract_element(values, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, value, lane)
    return packed


def _as_writable(_typing: Any, array: Any) -> Any:
    def generate(_context: Any, _builder: Any, _signature: Any, arguments: Any) -> Any:
        return arguments[0]

    return array.copy(readonly=False)(array), generate


def _prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments[0], arguments[1], _I8)
        to_read, into_every_cache, as_data = _I32(0), _I32(3), _I32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, to_read, into_every_cache, as_data])

    return types.void(array, types.int64), generate


def _find_key(_typing: Any, keys: Any, _at: Any, _key: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(
            context, builder, keys, arguments[0], arguments[1], ir.VectorType(_I32, BUCKET_KEYS)
        )
        held, wanted = builder.load(address, align=4), _broadcast(builder, arguments[2], BUCKET_KEYS)
        either = builder.or_(*(builder.icmp_unsigned("==", held, key) for key in (wanted, held.type(None))))
        matches = builder.bitcast(either, _I8)
        return builder.zext(builder.cttz(matches, ir.IntType(1)(0)), _I64)

    return types.int64(keys, types.int64, types.int64), generate


def byte_finder(wanted: bytes, lanes: int) -> Any:
    """Makes find(data, at): the place of the first wanted byte in data[at:at + lanes], or lanes."""

    def typed(_typing: Any, data: Any, _at: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            vector = ir.VectorType(_I8, lanes)
            block = builder.load(
                _address(context, builder, data, arguments[0], arguments[1], vector), align=1
            )
            matches = (builder.icmp_unsigned("==", block, vector([byte] * lanes)) for byte in wanted)
            found = builder.bitcast(reduce(builder.or_, matches), ir.IntType(lanes))
            return builder.zext(builder.cttz(found, ir.IntType(1)(0)), _I64)

        return types.int64(data, types.int64), generate

    return intrinsic(typed)


def _scale_pairs(_typing: Any, cells: Any, _at: Any, _factor: Any, labels: Any, values: Any, _to: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        source, at, factor, label_array, value_array, to = arguments
        vector = ir.VectorType(_I32, PAIR_LANES)
        pairs = builder.load(_address(context, builder, cells, source, at, vector), align=4)
        weights = builder.ashr(pairs, vector([16] * PAIR_LANES))
        label_lanes = builder.and_(pairs, vector([0xFFFF] * PAIR_LANES))
        value_lanes = builder.mul(weights, _broadcast(builder, factor, PAIR_LANES))
        builder.store(label_lanes, _address(context, builder, labels, label_array, to, vector), align=4)
        builder.store(value_lanes, _address(context, builder, values, value_array, to, vector), align=4)

    return types.void(cells, types.int64, types.int64, labels, values, types.int64), generate


def _sum_rows(lanes: int) -> Any:
    def typed(_typing: Any, cells: Any, rows: Any, factors: Any, _count: Any, _lane: Any, sums: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            source, row_array, factor_array, count, lane, sum_array = arguments
            wide, narrow = ir.VectorType(_I32, lanes), ir.VectorType(_I16, lanes)
            total = cgutils.alloca_once_value(builder, wide(None))
            cell = builder.lshr(lane, _I64(1))
            with cgutils.for_range(builder, count) as loop:
                row = builder.load(_address(context, builder, rows, row_array, loop.index, _I32))
                factor = builder.load(_address(context, builder, factors, factor_array, loop.index, _I32))
                at = builder.add(builder.zext(row, _I64), cell)
                weights = builder.load(_address(context, builder, cells, source, at, narrow), align=2)
                scaled = builder.mul(builder.sext(weights, wide), _broadcast(builder, factor, lanes))
                builder.store(builder.add(builder.load(total), scaled), total)
            builder.store(
                builder.load(total), _address(context, builder, sums, sum_array, lane, wide), align=4
            )

        return types.void(cells, rows, factors, types.int64, types.int64, sums), generate

    return typed


def _fold_ascii(
    _typing: Any, data: Any, _at: Any, _count: Any, actions: Any, _in_word: Any, chars: Any, _to: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, at, count, action_tuple, in_word, target, to = arguments
        narrow, wide, flags = (ir.VectorType(lane, FOLD_LANES) for lane in (_I8, _I32, ir.IntType(1)))
        block = builder.load(_address(context, builder, data, source, at, narrow), align=1)

        def each(byte: int) -> Any:
            return narrow([byte] * FOLD_LANES)

        def within(values: Any, first: int, last: int) -> Any:
            inside = builder.icmp_unsigned("<=", builder.sub(values, each(first)), each(last - first))
            return builder.zext(builder.bitcast(inside, _I16), _I32)

        lowered = builder.or_(block, each(32))
        letters, digits = within(lowered, ord("a"), ord("z")), within(block, ord("0"), ord("9"))
        marks = builder.xor(within(block, ord("!"), ord("~")), builder.or_(letters, digits))
        limit = builder.shl(_I32(1), builder.trunc(count, _I32))
        kept, stops = letters, builder.or_(within(block, 128, 255), limit)

        def between(first: str, last: str) -> Any:
            return within(block, ord(first), ord(last))

        def before(lanes: Any) -> Any:
            """The last lane counts too, since what follows it is not known."""
            return builder.lshr(builder.or_(lanes, limit), _I32(1))

        def after(lanes: Any) -> Any:
            """So does the first."""
            return builder.or_(builder.shl(lanes, _I32(1)), _I32(1))

        def either(*choices: Any) -> Any:
            return reduce(builder.or_, choices)

        def both(*conditions: Any) -> Any:
            return reduce(builder.and_, conditions)

        alphanumeric = either(letters, digits)
        visible = either(alphanumeric, marks)
        after_visible = either(builder.shl(visible, _I32(1)), builder.trunc(in_word, _I32))
        opens_word = both(between("-", "."), before(alphanumeric), builder.not_(after_visible))
        stops = either(stops, opens_word, between("\x1b", "\x1b"), between("$", "%"))

        # Most blocks have none of these, and in tables and encoded files most of them mean nothing.
        doubtful = either(between("#", "&"), between("+", "+"), between(":", "="))
        meaningful = cgutils.alloca_once_value(builder, _I32(0))
        with builder.if_then(builder.icmp_unsigned("!=", doubtful, _I32(0))):
            gap = either(between("\0", "!"), between(".", "."), between("?", "?"))
            hexadecimal = either(digits, within(lowered, ord("a"), ord("f")))
            face = both(before(visible), either(after(gap), before(between("'", "-"))))
            escape = before(either(both(hexadecimal, before(hexadecimal)), between("\n", "\r")))
            suffix = both(after(letters), before(builder.not_(letters)))
            equals, hashes = between("=", "="), between("#", "#")
            found = either(
                both(between(":", ";"), face),
                both(equals, either(face, escape), before(builder.not_(equals))),
                both(either(hashes, between("+", "+")), either(suffix, both(after(gap), before(digits)))),
                both(between("&", "&"), before(either(alphanumeric, hashes))),
                both(between("<", "<"), before(either(letters, gap, between("/", "3")))),
            )
            builder.store(found, meaningful)
        stops = either(stops, builder.load(meaningful))
        for i, lanes in enumerate([within(block, ord("A"), ord("Z")), digits, marks]):
            action = builder.extract_value(action_tuple, i)
            kept, stops = (
                builder.or_(
                    bits, builder.select(builder.icmp_signed("==", action, _I64(wanted)), lanes, _I32(0))
                )
                for bits, wanted in [(kept, KEEP), (stops, STOP)]
            )

        taken = builder.cttz(stops, ir.IntType(1)(0))
        after_kept = builder.or_(builder.shl(kept, _I32(1)), builder.trunc(in_word, _I32))
        written = builder.and_(
            builder.or_(kept, after_kept), builder.sub(builder.shl(_I32(1), taken), _I32(1))
        )
        letter_flags, kept_flags = (
            builder.bitcast(builder.trunc(bits, _I16), flags) for bits in (letters, kept)
        )
        folded = builder.zext(
            builder.select(kept_flags, builder.select(letter_flags, lowered, block), each(32)), wide
        )
        for first in range(0, FOLD_LANES, 8):
            half = builder.shuffle_vector(
                folded, folded, ir.VectorType(_I32, 8)(list(range(first, first + 8)))
            )
            bits = builder.trunc(builder.lshr(written, _I32(first)), _I8)
            address = _address(context, builder, chars, target, to, half.type)
            builder.store(_compress(builder, half, bits), address, align=4)
            to = builder.add(to, builder.zext(builder.ctpop(bits), _I64))
        last_kept = builder.and_(builder.lshr(after_kept, taken), _I32(1))
        results = [builder.zext(value, _I64) for value in (taken, builder.ctpop(written), last_kept)]
        return context.make_tuple(builder, signature.return_type, results)

    numbers = types.UniTuple(types.int64, 3)
    return numbers(data, types.int64, types.int64, actions, types.int64, chars, types.int64), generate


def _match_ahead(_typing: Any, chars: Any, _at: Any, _step: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        source, at, step = arguments
        here, ahead = (
            builder.load(
                _address(context, builder, chars, source, place, ir.VectorType(_I32, MATCH_LANES)), align=4
            )
            for place in (at, builder.add(at, step))
        )
        return builder.zext(builder.bitcast(builder.icmp_unsigned("==", here, ahead), _I32), _I64)

    return types.int64(chars, types.int64, types.int64), generate


def _hash_block(
    _typing: Any, chars: Any, _first: Any, _at: Any, _carry: Any, hashes: Any, spaces: Any, _count: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, first, at, carry, hash_array, space_array, count = arguments
        narrow, wide = ir.VectorType(_I32, HASH_LANES), ir.VectorType(_I64, HASH_LANES)
        block = builder.load(
            _address(context, builder, chars, source, builder.add(first, at), narrow), align=4
        )
        places = builder.add(_broadcast(builder, at, HASH_LANES), narrow(list(range(HASH_LANES))))

        spread = builder.mul(builder.zext(block, wide), wide([SPREAD] * HASH_LANES))
        turns = builder.add(
            _broadcast(builder, builder.mul(at, _I64(TURN)), HASH_LANES, _I64),
            wide([TURN * lane for lane in range(HASH_LANES)]),
        )
        running = _call(builder, "llvm.fshr.v8i64", wide, [spread, spread, turns])
        for shift in 1, 2, 4:
            earlier = narrow([lane - shift if lane >= shift else HASH_LANES for lane in range(HASH_LANES)])
            running = builder.xor(running, builder.shuffle_vector(running, wide(None), earlier))
        carried = _broadcast(builder, carry, HASH_LANES, _I64)
        target = _address(context, builder, hashes, hash_array, builder.add(at, _I64(1)), wide)
        builder.store(builder.xor(running, carried), target, align=8)

        is_space = builder.bitcast(builder.icmp_unsigned("==", block, narrow([32] * HASH_LANES)), _I8)
        found = _compress(builder, places, is_space)
        builder.store(found, _address(context, builder, spaces, space_array, count, narrow), align=4)
        results = [
            builder.xor(carry, builder.extract_element(running, _I32(HASH_LANES - 1))),
            builder.add(count, builder.zext(builder.ctpop(is_space), _I64)),
        ]
        return context.make_tuple(builder, signature.return_type, results)

    number = types.int64
    return types.UniTuple(number, 2)(chars, number, number, number, hashes, spaces, number), generate


def _add_codes(_typing: Any, codes: Any, references: Any, _count: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        source, reference_array, count, sum_array = arguments
        lanes = 32  # Four totals of more would not fit the registers of AVX2.
        packed, narrow, wide = (ir.VectorType(lane, lanes) for lane in (_I8, _I16, _I32))
        for first in range(0, DIMENSIONS // 2, lanes):
            totals = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(2)]
            with cgutils.for_range(builder, count) as loop:
                reference = builder.load(
                    _address(context, builder, references, reference_array, loop.index, _I32)
                )
                row = builder.zext(builder.lshr(reference, _I32(8)), _I64)
                at = builder.add(builder.mul(row, _I64(DIMENSIONS // 2)), _I64(first))
                both = builder.zext(
                    builder.load(_address(context, builder, codes, source, at, packed), align=1), narrow
                )
                weight = _broadcast(builder, builder.and_(reference, _I32(255)), lanes, _I16)
                doubled = builder.shl(both, narrow([1] * lanes)), builder.lshr(both, narrow([3] * lanes))
                for total, half in zip(totals, doubled, strict=True):
                    values = builder.sub(builder.and_(half, narrow([30] * lanes)), narrow([15] * lanes))
                    scaled = builder.sext(builder.mul(values, weight), wide)
                    builder.store(builder.add(builder.load(total), scaled), total)
            for total, at in zip(totals, (first, first + DIMENSIONS // 2), strict=True):
                builder.store(
                    builder.load(total), _address(context, builder, sums, sum_array, _I64(at), wide), align=4
                )

    return types.void(codes, references, types.int64, sums), generate


def _dot(_typing: Any, firsts: Any, _first: Any, seconds: Any, _second: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        rows = []
        for kind, array, row in (firsts, *arguments[:2]), (seconds, *arguments[2:]):
            narrow = ir.VectorType(ir.IntType(kind.dtype.bitwidth), DIMENSIONS)
            address = _address(context, builder, kind, array, builder.mul(row, _I64(DIMENSIONS)), narrow)
            rows.append(builder.sext(builder.load(address, align=1), ir.VectorType(_I32, DIMENSIONS)))
        total = _call(builder, f"llvm.vector.reduce.add.v{DIMENSIONS}i32", _I32, [builder.mul(*rows)])
        return builder.sext(total, _I64)

    return types.int64(firsts, types.int64, seconds, types.int64), generate


# add_codes(codes, references, count, sums) sets `sums` to the weighted sum of so many word vectors.
add_codes = intrinsic(_add_codes)
# dot(firsts, i, seconds, j) multiplies a row of each of two contiguous arrays, DIMENSIONS wide, in 32 bits.
dot = intrinsic(_dot)
# hash_block(chars, first, at, carry, hashes, spaces, count) takes in the 8 characters from first + at: it
# extends the running hash into hashes[at + 1:] and lists the spaces in spaces[count:]. Gives the new carry
# and count.
hash_block = intrinsic(_hash_block)
# fold_ascii(data, at, count, actions, in_word, chars, to) lower-cases up to `count` of 16 bytes into
# chars[to:], with one space for each run of others. `actions` says what to do at capitals, digits and
# punctuation; it always stops at non-ASCII, and where markup, an escape or a symbol may start. Gives the
# bytes taken, the characters written, and whether it ended in a word.
fold_ascii = intrinsic(_fold_ascii)
# match_ahead(chars, at, step) has bit i set, of 32, where chars[at + i] == chars[at + i + step].
match_ahead = intrinsic(_match_ahead)
# as_writable(array) changes only the type, so that parts are not compiled again for a read-only array. It
# counts no reference, so it is for kernels that do not allocate.
as_writable = intrinsic(_as_writable)
# prefetch(array, index) starts loading array[index] into the cache.
prefetch = intrinsic(_prefetch)
# find_key(keys, at, key) gives the first place of `key` or 0 in keys[at:at + 8], or 8.
find_key = intrinsic(_find_key)
# scale_pairs(cells, at, factor, labels, values, to) splits 16 cells into labels and scaled weights.
scale_pairs = intrinsic(_scale_pairs)
# sum_N_lanes(cells, rows, factors, count, lane, sums) sets sums[lane:lane + N] to the rows' weighted sum.
sum_8_lanes, sum_32_lanes = intrinsic(_sum_rows(8)), intrinsic(_sum_rows(32))
