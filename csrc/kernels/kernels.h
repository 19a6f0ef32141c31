// What the kernels take, and the table through which one instruction set's kernels are called.
//
// A kernel makes one row of a feature map. Pixels are interleaved, their channels padded to whole
// blocks; steps are in bytes. Kernels may read, but never use, kRowSlack bytes past a row's end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace es {

constexpr int kBlock = 16;
constexpr int kRowSlack = 64;
constexpr int kMaxWindow = 16;
constexpr int kSpanPixels = 64;  // few enough that a span of a wide map stays in cache
constexpr int kLargestClippedWindow = 9;
constexpr int kWidestHead = 128;

enum class Type : int32_t { Byte, Short, Float };

// Static, so that no instruction set's copy is shared.
static constexpr int element_size(Type type) { return 1 << int(type); }

// Clamp limits to [0, alpha]; Leaky multiplies negative values by alpha (in 1/32768 for integers).
// Only a linear layer has Gelu.
enum class Activation : int32_t { None, Clamp, Leaky, Gelu };

struct alignas(64) FloatBlock {
  float bias[kBlock], alpha[kBlock];
};

// A dense convolution starts at wide_bias, and its sums are shifted and saturated to 16 bits;
// other layers start at bias. After the activation a Short is stored as it is. A Byte is
// mul_round(value, multiplier), saturated, where Leaky first adds zero_offset to the value.
struct alignas(64) IntegerBlock {
  int32_t wide_bias[kBlock], shift[kBlock];
  int16_t bias[kBlock], alpha[kBlock], zero_offset[kBlock], multiplier[kBlock];
};

// The row that a layer writes, and how its sums become stored values.
struct OutputRow {
  uint8_t* data;
  int width, step;
  int channels;  // kernels round it up to whole vectors, and at most to whole blocks
  Type type;
  Activation activation;
  const void* constants;  // a FloatBlock or an IntegerBlock for each block
};

// Each tap is a span of input, read as `runs` runs of `run` four-byte words.
struct ConvArgs {
  const uint8_t* const* taps;  // for the first output pixel
  int tap_count, runs, run;
  int input_step;
  const uint8_t* weights;  // [block][tap][word][16 channels][4 bytes]
};

struct DepthwiseArgs {
  const uint8_t* const* rows;  // each starts at the first output pixel's window
  int kernel_height, kernel_width, stride, dilation;
  int pixel_step;
  const uint8_t* weights;  // [block][row][column][16 channels]
};

struct PoolArgs {
  const uint8_t* const* rows;  // only those inside the map
  int row_count, input_width, pixel_step;
  int kernel_width, stride, pad_left;
};

// A Byte enters a sum as byte << 7. A row of another width is sampled at the nearest pixel.
struct MixTerm {
  const uint8_t* row;
  int width, pixel_step;
  Type type;
  const uint8_t* gains;  // one for each channel: float, or int16 for mul_round
};

struct MixArgs {
  MixTerm terms[2];
  int term_count;
};

// A linear layer's sums begin at `start`, which is zero for floats. A Float is then
// sum * scale + bias, with no scale for floats. A Byte is mul_round(GELU(x), multiplier) + zero,
// saturated, where x is mul_round(sum >> shift, gain) with the shifted sum saturated to 16 bits.
struct alignas(64) LinearBlock {
  int32_t start[kBlock], shift[kBlock];
  float scale[kBlock], bias[kBlock];
  int16_t gain[kBlock], multiplier[kBlock], zero[kBlock];
};

// A pixel's words are read in runs of `run`, then of four unless `run` is 1, then one by one.
struct LinearArgs {
  const uint8_t* input;
  int input_step;
  bool integers;
  int words, run;
  const uint8_t* weights;  // [block][word][16 channels][4 bytes]
  const LinearBlock* blocks;
  int fraction_bits;      // of x
  bool has_peaks;         // each pixel's peak is one more scale for its sums; see NormMode
  const uint8_t* addend;  // null, or floats that are added last
  int addend_step;
};

// Standardize is layer norm. Peak makes Bytes: it divides each pixel by its largest magnitude, and
// stores that as a float in kPeakBytes more bytes, after the pixel's last block.
enum class NormMode : int32_t { Plain, Standardize, Peak };
constexpr int kPeakBytes = 16;

// From Floats to Floats or Bytes, or plainly from Shorts to Floats.
struct NormArgs {
  const uint8_t* input;
  int input_step;
  Type input_type;
  NormMode mode;
  float epsilon;
  const float *gains, *offsets;  // for each channel, padded to whole blocks
};

// Makes `rows` rows of a map whose width is a multiple of four. The window is square and odd.
struct ClippedArgs {
  struct {
    const uint8_t* data;
    ptrdiff_t pitch;
    int step, height;
  } map;
  int size, first_row, rows;
  ptrdiff_t output_pitch;
  const uint8_t* weights;  // as in DepthwiseArgs
  const float* bias;       // padded to whole blocks
};

// The output row is the whole map. An input pixel holds its queries, then keys, then values.
struct AttentionArgs {
  const uint8_t* input;
  int input_step, heads;
  const float* temperatures;
};

// One row of one channel of a user's image. Pixel x is sample (x + phase) >> shift.
struct SampleRow {
  const uint8_t* data;
  ptrdiff_t step;
  int shift, phase;
};

// Gains are in 1/4096.
struct YuvMatrix {
  int16_t black, luma, u_to_blue, u_to_green, v_to_green, v_to_red;
};

// A row of bytes whose pixels are `step` apart, with blue, green and red at `order`.
struct PackedRow {
  const uint8_t* data;
  int width, step;
  uint8_t order[3];
};

// Weights are in 1/32768. Both tables are padded to a multiple of four pixels.
struct ResizeArgs {
  PackedRow top;
  const uint8_t* bottom;
  int16_t bottom_weight;
  const int32_t* left_pixels;
  const int16_t* right_weights;  // four copies for each output pixel
  int16_t* blended;              // scratch for top.width * top.step + kRowSlack values
};

struct Normalization {
  float gain[3], offset[3];
};

struct Box {
  float x1, y1, x2, y2;
};

// Boxes that NMS has kept, in a linked list. Unused slots are zero, and overlap nothing.
struct BoxBlock {
  float x1[kBlock], y1[kBlock], x2[kBlock], y2[kBlock];
  int32_t label[kBlock];
  int32_t count, next;
};

// How a dense int8 layer's 64 bytes for one word and one block are ordered.
enum class WeightOrder {
  Plain,
  MiddleQuartersSwapped,  // in blocks that are over half full; wide_bias and shift follow suit
  ByPairs,                // in the order in which the pairs of input bytes come by; see simd/neon.h
};

// Each layer's kernel: its name, which is also that of its function, and its arguments.
#define ES_LAYER_KERNELS(KERNEL)         \
  KERNEL(conv, ConvArgs)                 \
  KERNEL(depthwise, DepthwiseArgs)       \
  KERNEL(max_pool, PoolArgs)             \
  KERNEL(mix, MixArgs)                   \
  KERNEL(linear, LinearArgs)             \
  KERNEL(norm, NormArgs)                 \
  KERNEL(clipped_depthwise, ClippedArgs) \
  KERNEL(attention, AttentionArgs)

struct Kernels {
  const char* name;
  bool fast_integers;  // int8 is faster than fp32
  int longest_run;     // of int8 products that it sums in 16 bits; 0 with a dot-product instruction
  WeightOrder weight_order;
  uint8_t byte_flip;  // XORed into every stored Byte

#define ES_MEMBER(name, Args) void (*name)(const Args&, const OutputRow&);
  ES_LAYER_KERNELS(ES_MEMBER)
#undef ES_MEMBER

  // These write interleaved BGR, and up to kRowSlack bytes past it.
  // wide_bits is the depth of 16-bit samples, or 0 for bytes.
  void (*reorder)(const PackedRow&, uint8_t* bgr);
  void (*gather)(const SampleRow* channels, int width, int wide_bits, const YuvMatrix*,
                 uint8_t* bgr);
  void (*resize)(const ResizeArgs&, int width, uint8_t* bgr);

  void (*flip_bytes)(uint8_t* bytes, int count);
  // Both rows of normalize() need kRowSlack.
  void (*normalize)(const uint8_t* bgr, int width, const Normalization&, float* interleaved);
  void (*normalize_planar)(const uint8_t* bgr, int width, const Normalization&, float* const*);

  // Priors are centre x, centre y, width and height.
  void (*decode_boxes)(const float* deltas, const float* priors, size_t count, float centre_gain,
                       float size_gain, float* boxes);
  bool (*overlaps)(const BoxBlock* pool, int first, const Box&, int32_t label, float threshold);

  // Runs the multiplier flat out on registers, and returns the multiply-adds done.
  double (*burn)(Type input, int rounds);
};

}  // namespace es
