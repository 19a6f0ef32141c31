// The span kernels against scalar arithmetic: integers exactly, floats within their rounding.
#include <cmath>

#include "rows.h"

namespace {

using namespace es;

double true_gelu(double x) { return 0.5 * x * std::erfc(-x / std::sqrt(2.0)); }

int short_gelu(int x, int bits) {
  const auto fixed = [&](int in_1024ths) { return (in_1024ths * (1 << bits) + 512) >> 10; };
  const int size = std::min(std::abs(x), fixed(3328)) << (13 - bits);
  int dip = 0;
  for (int term : {-5356, 11783, -8710, 2171}) dip = round_product(dip + fixed(term), size);
  return std::max(x, 0) - dip;
}

std::vector<float> reals(size_t count, Random& random, float reach = 1) {
  std::vector<float> values(round_up<size_t>(count, kBlock));
  for (size_t i = 0; i < count; ++i) values[i] = random.real(reach);
  return values;
}

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

OutputRow into(Row& row, Activation activation = Activation::None) {
  return {row.bytes.data(), row.width, row.step, row.channels, row.type, activation, nullptr};
}

// What lies past a pixel's channels must not matter.
Row& spoil_padding(Row& row) {
  for (int x = 0; x < row.width && row.type == Type::Float; ++x)
    for (int byte = 4 * row.channels; byte < row.step; byte += 4)
      write(&row.bytes[size_t(x * row.step + byte)], NAN);
  return row;
}

uint8_t* peak_of(Row& row, int x) {
  return &row.bytes[size_t(x * row.step + round_up(row.channels, kBlock))];
}

int some_pixels(Random& random) { return random.among({1, 64, 65, random.between(1, 20)}); }

TEST(short_gelu_is_close, 1) {
  (void)kernels, (void)random;
  for (int x = -32767; x <= 32767; ++x)
    CHECK(std::abs(short_gelu(x, 10) / 1024.0 - true_gelu(x / 1024.0)) < 0.0035);
}

TEST(linear, 120) {
  const bool integers = random.between(0, 2), to_bytes = integers && random.between(0, 1);
  const Activation activation =
      to_bytes || random.between(0, 1) ? Activation::Gelu : Activation::None;
  const int pixels = some_pixels(random), channels = random.between(1, pixels == 1 ? 150 : 40);
  const int values = random.between(1, 75), run = random.among({1, 4, 8});
  const bool scales = integers && !to_bytes && random.between(0, 1);
  Row input(kernels, integers ? Type::Byte : Type::Float, pixels, values,
            scales || random.between(0, 1));
  Row addend(kernels, Type::Float, pixels, channels, random.between(0, 1));
  Row out(kernels, to_bytes ? Type::Byte : Type::Float, pixels, channels, random.between(0, 1));
  spoil_padding(input.randomize(random));
  addend.randomize(random);
  const bool adds = !to_bytes && random.between(0, 1);
  const std::vector<int8_t> whole = fullest_weights(channels, values, run, random);
  const std::vector<float> weights = reals(whole.size(), random), gains = reals(65, random);
  for (int x = 0; x < pixels && scales; ++x) write(peak_of(input, x), gains[size_t(x)]);

  std::vector<LinearBlock> blocks(size_t(blocks_for(channels)), LinearBlock{});
  for (LinearBlock& block : blocks)
    for (int i = 0; i < kBlock; ++i) {
      block.start[i] = integers ? random.between(-30000, 30000) : 0;
      block.shift[i] = random.between(0, 8);
      block.scale[i] = random.real(1e-4f);
      block.bias[i] = random.real();
      block.gain[i] = int16_t(random.extreme(16384, 32767));
      block.multiplier[i] = int16_t(random.among({200, 3000, random.between(1, 32256)}));
      block.zero[i] = int16_t(random.extreme(0, 255));
    }
  std::vector<LinearBlock> adapted = blocks;
  const DenseWeights packed =
      pack_linear(kernels, {channels, 1, values, integers}, run,
                  integers ? bytes_of(whole) : bytes_of(weights), adapted.data(), out.type);
  const int bits = random.between(0, 10);
  kernels.linear({input.bytes.data(), input.step, integers, words_for(values, input.type),
                  packed.run, packed.weights.data(), adapted.data(), bits, scales,
                  adds ? addend.bytes.data() : nullptr, addend.step},
                 into(out, activation));

  for (int x = 0; x < pixels; ++x)
    for (int c = 0; c < channels; ++c) {
      const LinearBlock& block = blocks[size_t(c / kBlock)];
      const int lane = c % kBlock;
      double sum = block.start[lane], magnitude = 0;
      for (int i = 0; i < values; ++i) {
        const size_t at = size_t(c * values + i);
        const double product = input.at(x, i) * (integers ? whole[at] : weights[at]);
        sum += product;
        magnitude += std::abs(product);
      }
      if (to_bytes) {
        const int shifted = std::clamp(int(sum) >> block.shift[lane], -32768, 32767);
        const int value = short_gelu(round_product(shifted, block.gain[lane]), bits);
        const int byte = round_product(value, block.multiplier[lane]) + block.zero[lane];
        CHECK(out.at(x, c) == std::clamp(byte, 0, 255));
        continue;
      }
      if (integers)
        magnitude = std::abs(sum *= block.scale[lane] * (scales ? gains[size_t(x)] : 1));
      sum += block.bias[lane];
      if (activation == Activation::Gelu) sum = true_gelu(sum);
      CHECK(std::abs(out.at(x, c) - sum - adds * addend.at(x, c)) < 1e-6 * (magnitude + 8));
    }
  CHECK(out.canaries_live());
}

TEST(norm, 100) {
  const int pixels = some_pixels(random), channels = random.between(2, 70);
  const bool widens = random.between(0, 4) == 0, to_bytes = !widens && random.between(0, 1);
  const NormMode mode = widens ? NormMode::Plain : NormMode(random.between(0, 1 + to_bytes));
  Row input(kernels, widens ? Type::Short : Type::Float, pixels, channels, random.between(0, 1));
  Row out(kernels, to_bytes ? Type::Byte : Type::Float, pixels, channels,
          mode == NormMode::Peak || random.between(0, 1));
  input.randomize(random);
  // A mean far beyond the deviation would ruin a plain sum of squares.
  const float zero_offset = mode == NormMode::Standardize ? random.among({0.0f, 300.0f}) : 0;
  for (int i = 0; i < pixels * input.step && !widens; i += 4)
    write(&input.bytes[size_t(i)], read<float>(&input.bytes[size_t(i)]) + zero_offset);
  spoil_padding(input);
  const std::vector<float> gains = reals(size_t(channels), random, 100);
  const std::vector<float> offsets = reals(size_t(channels), random, 200);
  kernels.norm(
      {input.bytes.data(), input.step, input.type, mode, 0.01f, gains.data(), offsets.data()},
      into(out));

  for (int x = 0; x < pixels; ++x) {
    double mean = 0, variance = 0, peak = 0;
    for (int c = 0; c < channels; ++c) mean += input.at(x, c) / channels;
    for (int c = 0; c < channels; ++c) {
      variance += std::pow(input.at(x, c) - mean, 2) / channels;
      peak = std::max(peak, std::abs(input.at(x, c)));
    }
    if (mode == NormMode::Peak) {
      CHECK(read<float>(peak_of(out, x)) == peak);
      std::memset(peak_of(out, x), kCanary, sizeof(float));
    }
    for (int c = 0; c < channels; ++c) {
      double value = input.at(x, c);
      if (mode == NormMode::Standardize) value = (value - mean) / std::sqrt(variance + 0.01);
      if (mode == NormMode::Peak) value /= peak;
      value = value * gains[size_t(c)] + offsets[size_t(c)];
      const double slack = 1e-3 + 1e-6 * std::abs(value) + 1e-4 * zero_offset + 0.5 * to_bytes;
      CHECK(std::abs(out.at(x, c) - (to_bytes ? std::clamp(value, 0.0, 255.0) : value)) < slack);
    }
  }
  CHECK(out.canaries_live());
}

TEST(clipped_depthwise, 60) {
  const int width = 4 * random.between(1, 6), height = random.between(1, 10);
  const int channels = random.between(1, 20), size = random.among({3, 5, 7, 9}), reach = size / 2;
  const int first = random.between(0, height - 1), rows = random.between(1, height - first);
  Row input(kernels, Type::Float, width * height, channels, random.between(0, 1));
  Row out(kernels, Type::Float, width * rows, channels, random.between(0, 1));
  input.randomize(random);
  const std::vector<float> weights = reals(size_t(channels * size * size), random);
  const std::vector<float> bias = reals(size_t(channels), random);
  const Buffer packed = pack_per_channel(channels, size * size, 4, bytes_of(weights));
  OutputRow row = into(out);
  row.width = width;
  kernels.clipped_depthwise({{input.bytes.data(), width * input.step, input.step, height},
                             size,
                             first,
                             rows,
                             width * out.step,
                             packed.data(),
                             bias.data()},
                            row);

  for (int pixel = 0; pixel < width * rows; ++pixel)
    for (int c = 0; c < channels; ++c) {
      double sum = bias[size_t(c)];
      for (int tap = 0; tap < size * size; ++tap) {
        const int y = first + pixel / width + tap / size - reach;
        const int x = pixel % width + tap % size - reach;
        if (y >= 0 && y < height && x >= 0 && x < width)
          sum += input.at(y * width + x, c) * weights[size_t(c * size * size + tap)];
      }
      CHECK(std::abs(out.at(pixel, c) - sum) < 1e-4);
    }
  CHECK(out.canaries_live());
}

TEST(attention, 20) {
  const int width = random.among({4, 15, 16, 25, 48}), pixels = random.between(1, 19);
  const int heads = width < kBlock ? 4 : random.between(1, 3), channels = heads * width;
  Row input(kernels, Type::Float, pixels, 3 * channels, 0);
  Row out(kernels, Type::Float, pixels, channels - width + round_up(width, kBlock), 1);
  input.randomize(random);
  for (int x = 0; x < pixels; ++x) write(&input.bytes[size_t(x * input.step)], 0.0f);  // no length
  const std::vector<float> temperatures = reals(size_t(heads), random, random.among({2.f, 200.f}));
  OutputRow row = into(out);
  row.channels = channels;
  kernels.attention({input.bytes.data(), input.step, heads, temperatures.data()}, row);

  const auto dot = [&](int a, int b) {
    double sum = 0;
    for (int x = 0; x < pixels; ++x) sum += input.at(x, a) * input.at(x, b);
    return sum;
  };
  for (int query = 0; query < channels; ++query) {
    const int first_key = channels + query / width * width;
    std::vector<double> weights;
    for (int key = first_key; key < first_key + width; ++key) {
      const double lengths = std::max(std::sqrt(dot(query, query) * dot(key, key)), 1e-24);
      weights.push_back(std::exp(temperatures[size_t(query / width)] * dot(query, key) / lengths));
    }
    for (int x = 0; x < pixels; ++x) {
      double sum = 0, all = 0;
      for (int j = 0; j < width; ++j) {
        sum += weights[size_t(j)] * input.at(x, first_key + channels + j);
        all += weights[size_t(j)];
      }
      CHECK(std::abs(out.at(x, query) - sum / all) < 5e-4);
    }
  }
  CHECK(out.canaries_live());
}

}  // namespace
