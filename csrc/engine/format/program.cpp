#include "engine/format/program.h"

#include <algorithm>

#include "engine/format/layer_reader.h"

namespace es {

Program::Program(Reader reader, const Kernels& isa) : kernels(isa) {
  constexpr int kMaxLayers = 2048;
  for (int count = reader.integer(2, kMaxLayers, "layer count"); count--;)
    layers.push_back(read_layer(reader, layers, kernels));
  for (int count = reader.integer(1, kMaxLayers, "output count"); count--;) {
    const int index = reader.integer(1, int(layers.size()) - 1, "output");
    const Layer& layer = layers[size_t(index)];
    expect(!layer.streamed && layer.type != Type::Byte, "output");
    outputs.push_back({index, reader.array<float>(size_t(layer.channels), "scales").copy()});
  }
  expect(reader.done() && !layers.back().streamed, "end of program");
  link_layers();
  close_gaps();
  assign_slots();
}

void Program::link_layers() {
  int chain_start = 0;
  for (int index = 0; index < int(layers.size()); ++index) {
    const Layer& layer = layers[size_t(index)];
    bool reads_previous = false;
    for (const Part& part : layer.parts)
      for (const Term& term : part.terms) {
        Layer& input = layers[size_t(term.input)];
        expect(!input.deferred && (!input.streamed || term.input == index - 1), "input");
        expect(!(input.streamed && term.upsampled), "upsampled input");
        reads_previous |= term.input == index - 1;
        if (layer.op != Op::MaxPool)
          input.margin = std::max({input.margin, layer.across.before, layer.across.after});
      }
    expect(index == chain_start || reads_previous, "chain");
    expect(layer.makes_spans() == layers[size_t(chain_start)].makes_spans(), "chain");
    if (layer.streamed) continue;
    chains.push_back({chain_start, index});
    chain_start = index + 1;
  }
}

void Program::close_gaps() {
  // A layer that makes rows of integers may write past their ends.
  const auto close = [](Layer& map) {
    map.gapless = map.margin == 0 && (map.makes_spans() || map.type == Type::Float);
  };
  for (Layer& layer : layers) {
    if (!layer.makes_spans()) continue;
    close(layer);
    for (const Term& term : layer.parts[0].terms) close(layers[size_t(term.input)]);
    expect(layer.op != Op::Attention || (layer.gapless && layers[size_t(layer.input())].gapless),
           "attention");
  }
}

void Program::assign_slots() {
  const int forever = int(layers.size());
  std::vector<int> last_read(layers.size(), 0);
  for (const Chain& chain : chains)
    for (int index = chain.first; index <= chain.last; ++index)
      for (const Part& part : layers[size_t(index)].parts)
        for (const Term& term : part.terms) {
          int& last = last_read[size_t(term.input)];
          last = std::max(last, layers[size_t(chain.last)].deferred ? forever : chain.last);
        }
  for (const Output& output : outputs) last_read[size_t(output.layer)] = forever;

  std::vector<int> busy_until;
  for (const Chain& chain : chains) {
    const auto free = std::find_if(busy_until.begin(), busy_until.end(),
                                   [&](int until) { return until < chain.last; });
    const size_t slot = size_t(free - busy_until.begin());
    busy_until.resize(std::max(busy_until.size(), slot + 1));
    busy_until[slot] = last_read[size_t(chain.last)];
    layers[size_t(chain.last)].slot = int(slot);
  }
  slot_count = int(busy_until.size());
}

}  // namespace es
