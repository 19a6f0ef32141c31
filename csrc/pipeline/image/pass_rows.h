// Reads the rows of a pass straight from the caller's image: converted, resized and padded.
#pragma once

#include "engine/runtime/step.h"
#include "pipeline/image/image.h"
#include "pipeline/image/pass.h"
#include "pipeline/model.h"

namespace es {

class PassRows final : public RowSource {
 public:
  PassRows(const Kernels&, std::array<uint8_t, 3> padding_colour, int bands);
  PassRows(const Model& model, int bands) : PassRows(model.kernels, model.input.padding, bands) {}

  void begin(const Image&, const Pass&);
  void read(int y, uint8_t* bgr, int band) override;

 private:
  static constexpr int kLongestBatch = 128;

  // `converted` is a ring of source rows as BGR, one longer than a batch.
  struct alignas(kCacheLine) Scratch {
    Buffer converted, blended;
    int converted_row[kLongestBatch + 1];
  };

  void convert(const Image&, bool packed, int y, uint8_t* bgr) const;
  void convert_turned(int y, int count, const Scratch&) const;
  void convert_sampled(int y, uint8_t* bgr) const;
  uint8_t* ring_row(int y, const Scratch&) const;
  const uint8_t* converted_row(int y, Scratch&) const;
  PackedRow resizable_row(int y, Scratch&) const;
  void pad(uint8_t* bgr, int pixels) const;

  const Kernels& kernels_;
  std::array<uint8_t, 3> padding_colour_;
  Image image_;
  Pass pass_;
  bool packed_ = false, resized_ = false, sparse_ = false;
  int batch_ = 1;
  size_t converted_pitch_ = 0;
  Buffer left_pixels_, right_weights_, padding_;
  std::vector<Scratch> scratch_;
};

}  // namespace es
