#include "target.h"

#include <algorithm>
#include <cstdlib>

#include "engine/runtime/dispatch.h"
#include "pipeline/embed/embedder.h"
#include "pipeline/embed/matcher.h"
#include "pipeline/image/layout.h"

namespace {

using namespace es;

constexpr size_t kSizeAt = 12, kChecksumAt = 16, kHeader = 20;

void match_with_itself(const EmbeddingSpec& spec, const float* embedding) {
  Matcher matcher(std::make_shared<MatchSpec>(spec.length, spec.false_match_curve, spec.matching),
                  {});
  matcher.add(0, embedding, 1);
  if (!spec.false_match_curve.empty()) matcher.identify(matcher.prepare(embedding), 1);
}

// A sound bundle may ask for an input of 8192x8192, which would take minutes here.
bool is_quick(const Model& model, int width, int height) {
  std::vector<Pass> passes{stretched_pass(width, height, model.input.width, model.input.height)};
  if (model.detector) plan_passes(model, {}, width, height, passes);
  int64_t pixels = 0;
  for (const Pass& pass : passes) pixels += int64_t{pass.width} * pass.height;
  return pixels <= 160 * 160;
}

std::string load_and_run(std::string_view bundle, int width, int height, int threads) {
  const auto model = std::make_shared<const Model>(bundle, Precision::Auto);
  if (!is_quick(*model, width, height)) return "loaded";
  std::vector<uint8_t> pixels(size_t(3 * width * height));
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = uint8_t(i * i / 7);
  const Plane plane{pixels.data(), width, height, 3, 3 * width};
  const Image image = view_channels(Layout::of(PixelFormat::Bgr).split({plane}, 1), Colour::Bgr, 0);
  if (model->detector)
    Detector(model, {{}, model->detector->operating, threads}).detect(image);
  else
    match_with_itself(*model->embedding, Embedder(model, threads).embed(image).data());
  return "ran";
}

}  // namespace

std::string try_bundle(std::string bundle) {
  // The checksum is about to be mended, so its bytes are free to choose the frame and the kernels.
  uint8_t choices[4] = {};
  if (bundle.size() >= kHeader) {
    std::memcpy(choices, &bundle[kChecksumAt], 4);
    const std::string_view body = std::string_view(bundle).substr(kHeader);
    const uint32_t mended[] = {uint32_t(body.size()), crc32(body)};
    std::memcpy(&bundle[kSizeAt], mended, sizeof mended);
  }
  setenv("EDGESIGHT_ISA", runnable_kernels()[choices[0] % runnable_kernels().size()]->name, 1);
  // Unlike a string, this has no terminator to hide a read just past the end.
  const std::vector<char> exact(bundle.begin(), bundle.end());
  try {
    return load_and_run({exact.data(), exact.size()}, 1 + choices[1] % 64, 1 + choices[2] % 64,
                        choices[3] == 2 ? 2 : 1);
  } catch (const Error& error) {
    return error.what();
  }
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try_bundle({data, size});
  return 0;
}
