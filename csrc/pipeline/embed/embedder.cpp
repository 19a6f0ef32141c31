#include "pipeline/embed/embedder.h"

#include <cmath>

#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

size_t embedding_length(const Model& model) {
  if (!model.embedding) throw Error(Fault::Model, model.name + " is not an ear model");
  return size_t(model.embedding->length);
}

}  // namespace

Embedder::Embedder(std::shared_ptr<const Model> model, int threads,
                   std::unique_ptr<Network> network)
    : model_(std::move(model)),
      embedding_(embedding_length(*model_)),
      network_(network ? std::move(network) : std::make_unique<NativeNetwork>(*model_, threads)),
      crop_(*model_) {}

const std::vector<float>& Embedder::embed(const Image& image, Profile* profile) {
  network_->record_costs(profile ? &profile->layers : nullptr);
  const Stopwatch whole(profile ? &profile->network : nullptr);
  {
    const Stopwatch preparing(profile ? &profile->layers[0].seconds : nullptr);
    crop_.prepare(image);
  }
  const auto& maps = network_->run(crop_, model_->input.width, model_->input.height);
  const int length = int(embedding_.size());
  if (maps.size() != 1 || maps[0].width != 1 || maps[0].height != 1 || maps[0].channels != length)
    throw Error(Fault::Model, "the output of " + model_->name + " is not one embedding");
  network_->complete(0, 0, 1);

  double squares = 0;
  for (int i = 0; i < length; ++i) {
    const double value = embedding_[size_t(i)] = maps[0].at(0, 0, i);
    squares += value * value;
  }
  if (!std::isfinite(squares) || squares == 0)
    throw Error(Fault::Model, model_->name + " gave an embedding of NaN or zeros");
  const double gain = 1 / std::sqrt(squares);
  for (float& value : embedding_) value = float(value * gain);
  return embedding_;
}

}  // namespace es
