// Max pooling. Windows are cut to the map, so padding never wins.
#pragma once

#include <type_traits>

#include "kernels/finish.h"

namespace es::ES_ISA {

template <class Vector>
ES_INLINE Vector larger(Vector a, Vector b) {
  if constexpr (std::is_same_v<Vector, F32>)
    return max(a, b);
  else
    return greater(a, b);
}

// A non-zero Size promises whole, square windows, which lets their loops unroll.
template <class Vector, int Size>
ES_INLINE void pool_span(const PoolArgs args, const OutputRow out, int x, int end) {
  const int bytes = out.channels * element_size(out.type);
  const int row_count = Size ? Size : args.row_count;
  const uint8_t* rows[Size ? Size : kMaxWindow] = {};
  for (int row = 0; row < row_count; ++row) rows[row] = args.rows[row];
  for (; x < end; ++x) {
    const int start = x * args.stride - args.pad_left, left = Size ? start : greater(start, 0);
    const int columns = Size ? Size : lesser(start + args.kernel_width, args.input_width) - left;
    for (int byte = 0; byte < bytes; byte += int(sizeof(Vector))) {
      const ptrdiff_t at = ptrdiff_t{left} * args.pixel_step + byte;
      Vector best = load<Vector>(rows[0] + at);
      for (int row = 0; row < row_count; ++row)
        for (int column = row == 0; column < columns; ++column)
          best = larger(best, load<Vector>(rows[row] + at + column * args.pixel_step));
      store(out.data + ptrdiff_t{x} * out.step + byte, best);
    }
  }
}

template <class Vector>
void pool_row(const PoolArgs& args, const OutputRow& out) {
  const int size = args.row_count == args.kernel_width ? args.kernel_width : 0;
  const int room = args.input_width + args.pad_left - args.kernel_width;
  const int first = lesser((args.pad_left + args.stride - 1) / args.stride, out.width);
  const int last = room < 0 ? first : greater(lesser(room / args.stride + 1, out.width), first);
  if (size != 2 && size != 3) return pool_span<Vector, 0>(args, out, 0, out.width);
  if (first > 0) pool_span<Vector, 0>(args, out, 0, first);
  size == 2 ? pool_span<Vector, 2>(args, out, first, last)
            : pool_span<Vector, 3>(args, out, first, last);
  if (last < out.width) pool_span<Vector, 0>(args, out, last, out.width);
}

inline void max_pool(const PoolArgs& args, const OutputRow& out) {
  if (out.type == Type::Float) return pool_row<F32>(args, out);
  if (out.type == Type::Short) return pool_row<I16>(args, out);
  pool_row<std::conditional_t<kByteFlip != 0, I8, U8>>(args, out);
}

}  // namespace es::ES_ISA
