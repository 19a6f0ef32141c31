#include "engine/layer.h"

#include <algorithm>

#include "engine/format/layer_reader.h"

namespace es {

int Window::output_length(int input, bool rounds_up) const {
  const int room = input + before + after - extent() + (rounds_up ? stride - 1 : 0);
  if (room < 0) return 0;
  return room / stride + (start(room / stride) < input);
}

Layer::Layer(LayerReader& reader)
    : op(*reader.op),
      kernels(reader.kernels),
      type(reader.choice(Type::Float, "type")),
      activation(reader.choice(Activation::Gelu, "activation")),
      streamed(reader.flag()),
      deferred(reader.flag()),
      factor_type(type == Type::Float ? type : Type::Short) {
  expect(
      activation == Activation::None || has(activation == Activation::Gelu ? kHasGelu : kRectifies),
      "activation");
  expect(!(has(kMakesWholeMap) && (streamed || deferred)), "chain");
}

Size Layer::size(const Map* maps) const {
  const Size input = maps[inputs[0]];
  for (const int other : inputs)
    if (maps[other].width != input.width || maps[other].height != input.height) throw kSizesDiffer;
  return {across.output_length(input.width), down.output_length(input.height)};
}

void Layer::fill_blank(uint8_t* to, int pixels) const {
  const size_t bytes = size_t(pixels) * blank.size();
  if (type != Type::Byte) {
    std::memset(to, 0, bytes);
  } else if (pixels > 0) {
    std::memcpy(to, blank.data(), blank.size());
    for (size_t done = blank.size(); done < bytes; done *= 2)
      std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

}  // namespace es
