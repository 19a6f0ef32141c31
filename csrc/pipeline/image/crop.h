// A whole image, stretched to the size that a recogniser takes.
#pragma once

#include "pipeline/image/pass_rows.h"

namespace es {

constexpr int kSmallestCrop = 8;

class Crop final : public RowSource {
 public:
  explicit Crop(const Model&);

  // Refuses an image that is tiny or blank.
  void prepare(const Image&);
  void read(int y, uint8_t* bgr, int band) override;

 private:
  Image averaged(const Image&, int box_width, int box_height);
  bool is_blank();

  int width_, height_;
  PassRows rows_;
  Buffer pixels_, row_, sums_, boxes_;
};

}  // namespace es
