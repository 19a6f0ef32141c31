// The first layer: the image's rows, as bytes or as normalised floats.
#include "engine/ops/operator.h"

namespace es::ops {

struct ImageRows final : Layer {
  explicit ImageRows(LayerReader& reader) : Layer(reader) {
    expect(reader.earlier.empty() && type != Type::Short, "image");
    channels = 3;
    pixel_bytes = 3 * element_size(type);
    compact = true;
  }

  Size size(const Map* maps) const override { return maps[0]; }
  size_t workspace_bytes(const Map* maps) const override {
    return type == Type::Float ? size_t(maps[0].width) * 3 + kRowSlack : 0;
  }

  void run(Step& step, int y, int) const override {
    uint8_t* const row = step.out.data;
    step.frame->source->read(y, type == Type::Float ? step.workspace : row, step.band);
    if (type == Type::Float)
      kernels.normalize(step.workspace, step.width, step.frame->normalization,
                        reinterpret_cast<float*>(row));
    else if (kernels.byte_flip)
      kernels.flip_bytes(row, 3 * step.width);
  }
};

extern const Operator image{0, "image", 0, read_as<ImageRows>};

}  // namespace es::ops
