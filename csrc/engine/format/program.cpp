#include "engine/format/program.h"

#include "engine/format/layer_reader.h"

namespace es {

Program::Program(Reader bytes, const Kernels& kernels) {
  constexpr int kMaxLayers = 2048;
  LayerReader reader(bytes, layers_, kernels);
  for (int count = reader.integer(2, kMaxLayers, "layer count"); count--;)
    layers_.push_back(reader.next());
  for (int count = reader.integer(1, kMaxLayers, "output count"); count--;) {
    const int index = reader.integer(1, size() - 1, "output");
    const Layer& layer = *layers_[index];
    expect(!layer.streamed && layer.type != Type::Byte, "output");
    outputs.push_back({index, reader.array<float>(size_t(layer.channels), "scales").copy()});
  }
  expect(reader.done() && !layers_.back()->streamed, "end of program");
  link_layers();
  close_gaps();
  assign_slots();
}

void Program::link_layers() {
  for (int index = 0; index < size(); ++index) {
    const Layer& layer = *layers_[index];
    if (index == 0 || !layers_[index - 1]->streamed)
      chains.push_back({index, index, true});
    else
      expect(std::count(layer.inputs.begin(), layer.inputs.end(), index - 1) > 0, "chain");
    chains.back().last = index;
    chains.back().makes_spans &= layer.has(kMakesSpans);
    for (const int source : layer.inputs) {
      Layer& input = *layers_[source];
      expect(!input.deferred, "input");
      expect(!input.streamed || (source == index - 1 && !layer.has(kReadsWholeMap)), "input");
      if (layer.has(kReadsMargins))
        input.margin = std::max({input.margin, layer.across.before, layer.across.after});
    }
  }
}

void Program::close_gaps() {
  constexpr unsigned kManyRows = kMakesSpans | kMakesWholeMap;
  // A layer that makes single rows of integers may write past their ends.
  const auto close = [](Layer& map) {
    map.gapless = map.margin == 0 && (map.has(kManyRows) || map.type == Type::Float);
  };
  for (const auto& layer : layers_) {
    if (!layer->has(kManyRows)) continue;
    close(*layer);
    for (const int source : layer->inputs) {
      close(*layers_[source]);
      expect(!layer->has(kNeedsGapless) || (layer->gapless && layers_[source]->gapless), "margin");
    }
  }
}

void Program::assign_slots() {
  const int forever = size();
  std::vector<int> last_read(layers_.size(), 0);
  for (const Chain& chain : chains)
    for (int index = chain.first; index <= chain.last; ++index)
      for (const int source : layers_[index]->inputs)
        last_read[source] =
            std::max(last_read[source], layers_[chain.last]->deferred ? forever : chain.last);
  for (const Output& output : outputs) last_read[output.layer] = forever;

  std::vector<int> busy_until(chains.size(), -1);
  for (Chain& chain : chains) {
    while (busy_until[chain.slot] >= chain.last) ++chain.slot;
    busy_until[chain.slot] = last_read[chain.last];
  }
}

}  // namespace es
