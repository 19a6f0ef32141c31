#pragma once

namespace es {

struct Rect {
  int x = 0, y = 0, width = 0, height = 0;
};

// One run of the network: a rectangle of the image is resized into a rectangle of the input, and
// the rest of the input is padding.
struct Pass {
  Rect source, content;
  int width = 0, height = 0;
  bool flipped = false;
  // A coarse pass reports only faces this large, in source pixels. Other passes leave it at 0.
  float keeps_from = 0;
};

}  // namespace es
