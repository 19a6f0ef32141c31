#include "engine/runtime/executor.h"

#include <algorithm>
#include <utility>

namespace es {

Executor::Executor(const Program& program, int threads)
    : program_(program), layout_(program), pool_(threads) {
  for (int index = 0; index < threads; ++index) bands_.emplace_back(layout_, index);
}

void Executor::record_costs(std::vector<LayerCost>* costs) {
  costs_ = costs;
  if (costs_) costs_->resize(size_t(program_.size()));
}

void Executor::run(RowSource& source, int width, int height, const Normalization& normalization) {
  layout_.resize(width, height);
  storage_.fit(layout_.shared_bytes);
  for (Band& band : bands_) band.fit();
  frame_ = {&source, normalization, storage_.data(), costs_ != nullptr};
  for (const Chain& chain : program_.chains)
    if (!program_[chain.last].deferred)
      run_chain(chain, 0, layout_.maps[size_t(chain.last)].height);
}

void Executor::complete(int output, int first_row, int end_row) {
  const int layer = program_.outputs[size_t(output)].layer;
  if (!program_[layer].deferred) return;
  const auto chain = std::find_if(program_.chains.begin(), program_.chains.end(),
                                  [&](const Chain& found) { return found.last == layer; });
  run_chain(*chain, first_row, end_row);
}

void Executor::run_chain(const Chain& chain, int first_row, int end_row) {
  const int rows = end_row - first_row;
  const double share = double(rows) / layout_.maps[size_t(chain.last)].height;
  const auto products = [&](int layer) {
    const Map& map = layout_.maps[size_t(layer)];
    return program_[layer].products_per_pixel * map.width * map.height * share;
  };
  double work = 0;
  for (int layer = chain.first; layer <= chain.last; ++layer) work += products(layer);
  // Below about two microseconds of work, handing a band over costs more than it saves.
  constexpr double kProductsPerBand = 1e5;
  const int most = program_[chain.last].has(kMakesWholeMap) ? 1 : std::min(pool_.size(), rows);
  const int count = int(std::clamp(work / kProductsPerBand, 1.0, double(most)));
  pool_.run(count, [&](int band) {
    bands_[size_t(band)].run(frame_, chain, first_row + rows * band / count,
                             first_row + rows * (band + 1) / count);
  });

  if (!costs_) return;
  for (int layer = chain.first; layer <= chain.last; ++layer) {
    LayerCost& cost = (*costs_)[size_t(layer)];
    cost.products += products(layer);
    for (Band& band : bands_) cost.seconds += std::exchange(band.seconds[size_t(layer)], 0);
  }
}

OutputMap Executor::output(int index) const {
  const Output& output = program_.outputs[size_t(index)];
  const Layer& layer = program_[output.layer];
  const Map& map = layout_.maps[size_t(output.layer)];
  return {storage_.data() + map.offset + map.lead,
          map.width,
          map.height,
          layer.channels,
          ptrdiff_t(map.pitch),
          layer.pixel_bytes,
          element_size(layer.type),
          layer.type,
          output.scales.data()};
}

}  // namespace es
