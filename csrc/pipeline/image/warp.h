// Cuts a turned and scaled square out of an image.
#pragma once

#include <complex>

#include "pipeline/image/image.h"

namespace es {

// Points are x + iy, counted from the first pixel's centre. The square's point z shows the image's
// origin + step * z, or black outside it. The image is interleaved bytes, as the result is.
void warp(const Image&, std::complex<double> origin, std::complex<double> step, int size,
          uint8_t* pixels);

}  // namespace es
