// Reads the rows of a pass straight from the caller's image: converted, resized and padded.
#pragma once

#include "engine/band.h"
#include "pipeline/image.h"
#include "pipeline/model.h"
#include "pipeline/pass.h"

namespace es {

class PassRows final : public RowSource {
 public:
  PassRows(const Model&, int bands);

  void begin(const Image&, const Pass&);
  void read(int y, uint8_t* bgr, int band) override;

 private:
  struct alignas(kCacheLine) Scratch {
    Buffer converted[2], blended;
    int converted_row[2];
  };

  PackedRow packed_row(int y) const;
  void convert(int y, uint8_t* bgr) const;
  PackedRow resizable_row(int y, Scratch&) const;
  void pad(uint8_t* bgr, int pixels) const;

  const Model& model_;
  Image image_;
  Pass pass_;
  bool packed_ = false, resized_ = false;
  Buffer left_pixels_, right_weights_, padding_;
  std::vector<Scratch> scratch_;
};

}  // namespace es
