// The layer kernels against scalar arithmetic: integers exactly, floats within their rounding.
#include <algorithm>
#include <cmath>

#include "rows.h"

namespace {

using namespace es;

// A layer's output, its constants, and the plain version of what follows the sums.
struct Layer {
  Row out;
  bool floats;
  Activation activation;
  std::vector<FloatBlock> reals;
  std::vector<IntegerBlock> integers;

  Layer(const Kernels& kernels, Random& random)
      : out(kernels, Type(random.between(0, 2)), random.between(1, random.among({9, 30, 140})),
            random.among({1, 7, 8, 9, 16, 17, 24, 32, 40, 51, 80}), random.between(0, 1)),
        floats(out.type == Type::Float),
        activation(Activation(random.between(0, 2))),
        reals(size_t(blocks_for(out.channels))),
        integers(reals.size()) {
    const int least_alpha = activation == Activation::Leaky ? -32767 : 0;
    for (size_t b = 0; b < reals.size(); ++b)
      for (int i = 0; i < kBlock; ++i) {
        reals[b].bias[i] = random.real();
        reals[b].alpha[i] = float(random.between(least_alpha, 32767)) / 8192;
        IntegerBlock& block = integers[b];
        block.wide_bias[i] = random.between(-50000, 50000);
        block.shift[i] = random.between(0, 8);
        block.bias[i] = int16_t(random.between(-9000, 9000));
        block.alpha[i] = int16_t(random.between(least_alpha, 32767));
        block.zero_offset[i] = int16_t(random.between(0, 4000));
        block.multiplier[i] = int16_t(random.between(100, 1500));
      }
  }

  OutputRow row(const void* integer_blocks = nullptr) {
    const void* blocks = floats ? reals.data() : integer_blocks ? integer_blocks : integers.data();
    return {out.bytes.data(), out.width, out.step, out.channels, out.type, activation, blocks};
  }

  void expect_real(int x, int c, double sum, double magnitude) const {
    const double alpha = reals[c / kBlock].alpha[c % kBlock];
    sum += reals[c / kBlock].bias[c % kBlock];
    if (activation == Activation::Clamp) sum = std::clamp(sum, 0.0, alpha);
    if (activation == Activation::Leaky && sum < 0) sum *= alpha;
    CHECK(std::abs(out.at(x, c) - sum) <= 4e-6 * (magnitude + 1));
  }

  void expect_integer(int x, int c, int sum) const {
    const IntegerBlock& block = integers[c / kBlock];
    const int i = c % kBlock;
    if (activation == Activation::Clamp) sum = std::clamp<int>(sum, 0, block.alpha[i]);
    if (activation == Activation::Leaky && sum < 0) sum = round_product(sum, block.alpha[i]);
    if (activation == Activation::Leaky && out.type == Type::Byte)
      sum = int16_t(sum + block.zero_offset[i]);
    if (out.type == Type::Byte) sum = std::clamp(round_product(sum, block.multiplier[i]), 0, 255);
    CHECK(out.at(x, c) == sum);
  }

  // For depthwise and mix layers: `visit(x, c, add)` calls add(input, weight) for each product.
  template <class Visit>
  void expect_products(Visit visit) const {
    for (int x = 0; x < out.width; ++x)
      for (int c = 0; c < out.channels; ++c) {
        double sum = 0, magnitude = 0;
        visit(x, c, [&](double input, double weight) {
          sum += floats ? input * weight : round_product(int(input), int(weight));
          magnitude += std::abs(input * weight);
        });
        floats ? expect_real(x, c, sum, magnitude)
               : expect_integer(x, c, int16_t(int(sum) + integers[c / kBlock].bias[c % kBlock]));
      }
    CHECK(out.canaries_live());
  }
};

struct ChannelWeights {
  std::vector<double> values;
  Buffer packed;

  ChannelWeights(const Layer& layer, int taps, Random& random) {
    std::vector<float> reals;
    std::vector<int16_t> shorts;
    for (int i = 0; i < layer.out.channels * taps; ++i) {
      reals.push_back(random.real());
      shorts.push_back(int16_t(random.extreme(-32767, 32767) / random.among({1, taps})));
      values.push_back(layer.floats ? reals.back() : shorts.back());
    }
    const int size = layer.floats ? 4 : 2;
    const void* data = layer.floats ? static_cast<void*>(reals.data()) : shorts.data();
    packed = pack_per_channel(layer.out.channels, taps, size,
                              {static_cast<const char*>(data), values.size() * size_t(size)});
  }
};

TEST(conv, 150) {
  Layer layer(kernels, random);
  const int channels = layer.out.channels, tap_count = random.between(1, 4);
  const int values = random.among({1, 3, 8, 9, 12, 16, 21, 24, 35, 64});
  const int stride = random.between(1, 2), run = random.among({1, 2, 3, 4, 8});
  std::vector<Row> inputs;
  std::vector<const uint8_t*> taps;
  for (int tap = 0; tap < tap_count; ++tap) {
    inputs.emplace_back(kernels, layer.floats ? Type::Float : Type::Byte,
                        (layer.out.width - 1) * stride + 1, values, 0);
    taps.push_back(inputs.back().randomize(random).bytes.data());
  }
  const std::vector<int8_t> bytes = fullest_weights(channels * tap_count, values, run, random);
  std::vector<float> reals(bytes.size());
  for (float& weight : reals) weight = random.real();

  std::vector<IntegerBlock> adapted = layer.integers;
  const void* data = layer.floats ? static_cast<const void*>(reals.data()) : bytes.data();
  const DenseWeights packed = pack_dense(
      kernels, {channels, tap_count, values, !layer.floats}, run,
      {static_cast<const char*>(data), bytes.size() * (layer.floats ? 4 : 1)}, adapted.data());
  kernels.conv({taps.data(), tap_count, packed.runs, packed.run, inputs[0].step * stride,
                packed.weights.data()},
               layer.row(adapted.data()));

  for (int x = 0; x < layer.out.width; ++x)
    for (int c = 0; c < channels; ++c) {
      double sum = 0, magnitude = 0;
      for (int i = 0; i < tap_count * values; ++i) {
        const size_t at = size_t(c * tap_count * values + i);
        const double product =
            inputs[i / values].at(x * stride, i % values) * (layer.floats ? reals[at] : bytes[at]);
        sum += product;
        magnitude += std::abs(product);
      }
      const IntegerBlock& block = layer.integers[c / kBlock];
      const int shifted = (int(sum) + block.wide_bias[c % kBlock]) >> block.shift[c % kBlock];
      layer.floats ? layer.expect_real(x, c, sum, magnitude)
                   : layer.expect_integer(x, c, std::clamp(shifted, -32768, 32767));
    }
  CHECK(layer.out.canaries_live());
}

TEST(depthwise, 100) {
  Layer layer(kernels, random);
  const int height = random.between(1, 4), width = random.among({1, 2, 3, 3, 3, 3, 5});
  const int stride = random.among({1, 1, 2, 2, 3}), dilation = random.among({1, 1, 1, 2});
  std::vector<Row> inputs;
  std::vector<const uint8_t*> rows;
  for (int i = 0, spare = random.between(0, 1); i < height; ++i) {
    inputs.emplace_back(kernels, layer.floats ? Type::Float : Type::Short,
                        (layer.out.width - 1) * stride + (width - 1) * dilation + 1,
                        layer.out.channels, spare);
    rows.push_back(inputs.back().randomize(random).bytes.data());
  }
  const ChannelWeights weights(layer, height * width, random);
  kernels.depthwise(
      {rows.data(), height, width, stride, dilation, inputs[0].step, weights.packed.data()},
      layer.row());
  layer.expect_products([&](int x, int c, auto add) {
    for (int tap = 0; tap < height * width; ++tap)
      add(inputs[tap / width].at(x * stride + tap % width * dilation, c),
          weights.values[size_t(c * height * width + tap)]);
  });
}

TEST(mix, 100) {
  Layer layer(kernels, random);
  std::vector<Row> inputs;
  std::vector<ChannelWeights> gains;
  MixArgs args{};
  for (int count = random.between(1, 2); args.term_count < count;) {
    const int width = random.among({layer.out.width, random.between(1, layer.out.width)});
    Row& input =
        inputs.emplace_back(kernels, layer.floats ? Type::Float : Type(random.between(0, 1)), width,
                            layer.out.channels, random.between(0, 1));
    args.terms[args.term_count++] = {input.randomize(random).bytes.data(), width, input.step,
                                     input.type,
                                     gains.emplace_back(layer, 1, random).packed.data()};
  }
  kernels.mix(args, layer.row());
  layer.expect_products([&](int x, int c, auto add) {
    for (size_t i = 0; i < inputs.size(); ++i)
      add(inputs[i].at(x * inputs[i].width / layer.out.width, c) *
              (inputs[i].type == Type::Byte ? 128 : 1),
          gains[i].values[size_t(c)]);
  });
}

TEST(max_pool, 100) {
  Layer layer(kernels, random);
  const int size = random.between(1, 4), stride = random.between(1, 3);
  const int pad = random.between(0, size - 1), height = random.among({size, random.between(1, 4)});
  const int width = std::max((layer.out.width - 1) * stride - pad + random.between(1, size + 1), 1);
  std::vector<Row> inputs;
  std::vector<const uint8_t*> rows;
  for (int i = 0, spare = random.between(0, 1); i < height; ++i) {
    inputs.emplace_back(kernels, layer.out.type, width, layer.out.channels, spare);
    rows.push_back(inputs.back().randomize(random).bytes.data());
  }
  kernels.max_pool({rows.data(), height, width, inputs[0].step, size, stride, pad}, layer.row());
  for (int x = 0; x < layer.out.width; ++x)
    for (int c = 0; c < layer.out.channels; ++c) {
      double best = -1e9;
      for (const Row& input : inputs)
        for (int i = x * stride - pad; i < x * stride - pad + size; ++i)
          if (i >= 0 && i < width) best = std::max(best, input.at(i, c));
      CHECK(layer.out.at(x, c) == best);
    }
  CHECK(layer.out.canaries_live());
}

}  // namespace
