#include "engine/runtime/executor.h"

#include <utility>

#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

void fill_margins(const Step& step, uint8_t* row, int rows) {
  const Layer& layer = *step.layer;
  for (; rows--; row += step.pitch) {
    layer.fill_blank(row - layer.margin * layer.pixel_bytes, layer.margin);
    layer.fill_blank(row + ptrdiff_t{step.width} * layer.pixel_bytes, layer.margin);
  }
}

// Each layer makes its rows just before the next one needs them, so they stay in cache.
template <bool Timed>
void advance(Step& step, int end_row) {
  const Layer& layer = *step.layer;
  for (int y = step.next_row; y < end_row; y = step.next_row) {
    const int rows = std::min(step.span, end_row - y);
    if (step.before) {
      const int needed = layer.down.start(y + rows - 1) + layer.down.extent();
      advance<Timed>(*step.before, std::min(needed, step.before->height));
    }
    const Stopwatch stopwatch(Timed ? &step.seconds : nullptr);
    step.out.data = step.first_slot + step.next_slot * step.pitch;
    layer.run(step, y, rows);
    if (step.fills_margins) fill_margins(step, step.out.data, rows);
    step.next_row += rows;
    if ((step.next_slot += rows) == step.slots) step.next_slot = 0;
  }
}

}  // namespace

Executor::Executor(const Program& program, int threads)
    : program_(program), layout_(program), pool_(threads), bands_(size_t(threads)) {
  for (Band& band : bands_) band.steps.resize(size_t(program.size()));
}

void Executor::record_costs(std::vector<LayerCost>* costs) {
  costs_ = costs;
  if (costs_) costs_->resize(size_t(program_.size()));
}

void Executor::run(RowSource& source, int width, int height, const Normalization& normalization) {
  layout_.resize({width, height});
  storage_.fit(layout_.shared_bytes);
  for (Band& band : bands_) band.scratch.fit(layout_.scratch_bytes);
  frame_ = {&source, normalization};
  for (const Chain& chain : program_.chains)
    if (!program_[chain.last].deferred)
      run_chain(chain, 0, layout_.maps[size_t(chain.last)].height);
}

void Executor::complete(int output, int first_row, int end_row) {
  const int layer = program_.outputs[size_t(output)].layer;
  if (!program_[layer].deferred) return;
  for (const Chain& chain : program_.chains)
    if (chain.last == layer) run_chain(chain, first_row, end_row);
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
    run_band(band, chain, first_row + rows * band / count, first_row + rows * (band + 1) / count);
  });

  if (!costs_) return;
  for (int layer = chain.first; layer <= chain.last; ++layer) {
    LayerCost& cost = (*costs_)[size_t(layer)];
    cost.products += products(layer);
    for (Band& band : bands_) cost.seconds += std::exchange(band.steps[layer].seconds, 0);
  }
}

void Executor::run_band(int number, const Chain& chain, int first_row, int end_row) {
  Band& band = bands_[size_t(number)];
  for (int index = chain.last; index >= chain.first; --index) {
    Step& step = locate(band, index, first_row);
    const Layer& layer = *step.layer;
    step.out = {nullptr,    step.width,       layer.pixel_bytes,     layer.channels,
                layer.type, layer.activation, layer.constants.data()};
    step.steps = band.steps.data();
    step.source = layer.inputs.empty() ? nullptr : &step.steps[layer.inputs[0]];
    step.before = index > chain.first ? &band.steps[index - 1] : nullptr;
    step.span = layout_.maps[index].span;
    step.frame = &frame_;
    step.band = number;
    step.workspace = band.scratch.data() + layout_.maps[index].workspace_offset;
    step.workspace_filled = false;
    step.fills_margins = layer.margin > 0 && (!layer.streamed || layer.compact);
    if (layer.streamed && layer.margin > 0) fill_margins(step, step.first_slot, step.slots);
    step.gapless = layer.gapless;
    for (const int source : layer.inputs) step.gapless &= locate(band, source, 0).layer->gapless;
    first_row = std::max(layer.down.start(first_row), 0);
  }
  Step& last = band.steps[chain.last];
  costs_ ? advance<true>(last, end_row) : advance<false>(last, end_row);
}

Step& Executor::locate(Band& band, int index, int first_row) const {
  const Map& map = layout_.maps[index];
  Step& step = band.steps[index];
  step.layer = &program_[index];
  const bool ring = step.layer->streamed;
  step.first_slot = (ring ? band.scratch : storage_).data() + map.offset + map.lead;
  step.pitch = ptrdiff_t(map.pitch);
  step.width = map.width;
  step.height = map.height;
  step.slots = ring ? map.rows : map.rows + 1;
  step.next_row = first_row;
  step.next_slot = ring ? 0 : first_row;
  return step;
}

OutputMap Executor::output(int index) const {
  const Output& output = program_.outputs[size_t(index)];
  const Layer& layer = program_[output.layer];
  const Map& map = layout_.maps[size_t(output.layer)];
  const uint8_t* const data = storage_.data() + map.offset + map.lead;
  const ptrdiff_t pitch = ptrdiff_t(map.pitch), element = element_size(layer.type);
  return {data,    map.width,  map.height,          layer.channels, pitch, layer.pixel_bytes,
          element, layer.type, output.scales.data()};
}

}  // namespace es
