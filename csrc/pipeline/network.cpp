#include "pipeline/network.h"

#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

const Program& program_of(const Model& model) {
  if (!model.program) throw Error(Fault::Model, "the bundle holds no network");
  return *model.program;
}

}  // namespace

NativeNetwork::NativeNetwork(const Model& model, int threads)
    : model_(model),
      executor_(program_of(model), threads),
      outputs_(model.program->outputs.size()) {}

const std::vector<OutputMap>& NativeNetwork::run(RowSource& rows, int width, int height) {
  executor_.run(rows, width, height, model_.input.normalization);
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = executor_.output(int(i));
  return outputs_;
}

void NativeNetwork::complete(int output, int first_row, int end_row) {
  executor_.complete(output, first_row, end_row);
}

void ForeignNetwork::record_costs(std::vector<LayerCost>* costs) {
  costs_ = costs;
  if (costs_) costs_->resize(1);
}

void ForeignNetwork::prepare(RowSource& rows, int width, int height) {
  const Stopwatch stopwatch(costs_ ? &costs_->front().seconds : nullptr);
  const size_t area = size_t(width) * size_t(height);
  planes_.fit(3 * area * sizeof(float));
  bgr_.fit(size_t(width) * 3 + kRowSlack);
  for (int y = 0; y < height; ++y) {
    float* first = planes_.as<float>() + size_t(y) * size_t(width);
    float* planes[3] = {first, first + area, first + 2 * area};
    if (model_.input.red_first) std::swap(planes[0], planes[2]);
    rows.read(y, bgr_.data(), 0);
    model_.kernels.normalize_planar(bgr_.data(), width, model_.input.normalization, planes);
  }
}

const std::vector<OutputMap>& ForeignNetwork::run(RowSource& rows, int width, int height) {
  prepare(rows, width, height);
  infer(planes_.as<float>(), width, height, outputs_);
  return outputs_;
}

}  // namespace es
