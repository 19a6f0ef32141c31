// The handles and the calls. Every call that can throw runs inside guarded().
#include <algorithm>
#include <cstdio>

#include "api/arguments.h"
#include "pipeline/embed/embedder.h"

using es::api::required;

struct edgesight_model {
  edgesight_model(std::string_view bundle, es::Precision precision)
      : model(std::make_shared<const es::Model>(bundle, precision)) {
    if (!model->program || (!model->detector && !model->embedding))
      throw es::Error(es::Fault::Model, "the bundle holds neither a detector nor an ear model");
    info.name = model->name.c_str();
    info.isa = model->kernels.name;
    info.precision = int32_t(model->precision);
    model->detector ? describe(*model->detector) : describe(*model->embedding);
  }

  void describe(const es::DetectorSpec& spec) {
    for (const std::string& name : model->classes) classes.push_back(name.c_str());
    info.class_count = classes.size();
    info.classes = classes.data();
    info.score_threshold = spec.operating.score;
    info.nms_threshold = spec.operating.nms;
  }

  void describe(const es::EmbeddingSpec& spec) {
    for (const char byte : spec.weights_id)
      for (const int shift : {4, 0}) weights_id += "0123456789abcdef"[uint8_t(byte) >> shift & 15];
    for (const auto& [rate, score] : spec.false_match_curve) curve.push_back({rate, score});
    info.embedding_length = size_t(spec.length);
    info.weights_id = weights_id.c_str();
    info.false_match_count = curve.size();
    info.false_match_curve = curve.data();
  }

  std::shared_ptr<const es::Model> model;
  edgesight_model_info info{};
  std::vector<const char*> classes;
  std::string weights_id;
  std::vector<edgesight_false_match> curve;
};

struct edgesight_detector {
  es::Detector pipeline;
  edgesight_faces faces{};
};

struct edgesight_recognizer {
  es::Embedder pipeline;
  size_t length;
};

struct edgesight_matcher {
  es::Matcher people;
};

namespace {

static_assert(EDGESIGHT_INT8 == int(es::Precision::Int8));
static_assert(EDGESIGHT_ERROR_DEVICE == EDGESIGHT_ERROR_ARGUMENT + int(es::Fault::Device));
static_assert(sizeof(edgesight_box) == sizeof(es::Box));

// Of fixed size, so that running out of memory can be reported too.
thread_local char message[512];

edgesight_status failure(int status, const char* why) {
  std::snprintf(message, sizeof message, "%s", why);
  return edgesight_status(status);
}

template <class Work>
edgesight_status guarded(Work&& work) noexcept {
  try {
    work();
    return EDGESIGHT_OK;
  } catch (const es::Error& error) {
    return failure(EDGESIGHT_ERROR_ARGUMENT + int(error.fault), error.what());
  } catch (const std::bad_alloc&) {
    return failure(EDGESIGHT_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(EDGESIGHT_ERROR_SYSTEM, error.what());
  }
}

// The result stays NULL unless `make` succeeds.
template <class Result, class Make>
edgesight_status guarded(Result** result, Make&& make) noexcept {
  return guarded([&] {
    required(result, "the pointer for the result") = nullptr;
    *result = make();
  });
}

edgesight_match_result result_of(const es::Match& match) {
  return {match.person, match.score, match.threshold, match.accepted()};
}

}  // namespace

const char* edgesight_error_message(void) { return message; }

const char* edgesight_version(void) { return ES_VERSION; }

edgesight_status edgesight_model_load(const void* bundle, size_t size, int32_t precision,
                                      edgesight_model** model) {
  return guarded(model, [&] {
    if (precision < EDGESIGHT_AUTO || precision > EDGESIGHT_INT8)
      throw es::Error(es::Fault::Argument, "precision must be an edgesight_precision");
    const char* bytes = &required(static_cast<const char*>(bundle), "bundle");
    return new edgesight_model({bytes, size}, es::Precision(precision));
  });
}

const edgesight_model_info* edgesight_model_describe(const edgesight_model* model) {
  return model ? &model->info : nullptr;
}

void edgesight_model_free(edgesight_model* model) { delete model; }

edgesight_status edgesight_detector_create(const edgesight_model* model,
                                           const edgesight_detector_options* options,
                                           edgesight_detector** detector) {
  return guarded(detector, [&] {
    const auto checked = es::api::read_options(options, required(model, "model").info);
    return new edgesight_detector{es::Detector(model->model, checked)};
  });
}

edgesight_status edgesight_detect(edgesight_detector* detector, const edgesight_image* image,
                                  const edgesight_faces** faces) {
  return guarded(faces, [&] {
    es::Detector& pipeline = required(detector, "detector").pipeline;
    const es::Faces& found = pipeline.detect(es::api::read_image(image));
    detector->faces = {found.size(),
                       reinterpret_cast<const edgesight_box*>(found.boxes.data()),
                       found.scores.data(),
                       found.classes.data(),
                       size_t(pipeline.model().detector->landmark_count),
                       reinterpret_cast<const edgesight_point*>(found.landmarks.data())};
    return &detector->faces;
  });
}

void edgesight_detector_free(edgesight_detector* detector) { delete detector; }

edgesight_status edgesight_recognizer_create(const edgesight_model* model, int32_t threads,
                                             edgesight_recognizer** recognizer) {
  return guarded(recognizer, [&] {
    const size_t length = required(model, "model").info.embedding_length;
    return new edgesight_recognizer{es::Embedder(model->model, threads ? threads : 1), length};
  });
}

edgesight_status edgesight_embed(edgesight_recognizer* recognizer, const edgesight_image* crop,
                                 float* embedding, size_t capacity) {
  return guarded([&] {
    const size_t length = required(recognizer, "recognizer").length;
    float* const to = &required(embedding, "embedding");
    if (capacity < length)
      throw es::Error(es::Fault::Argument,
                      "the embedding needs room for " + std::to_string(length) + " floats");
    std::copy_n(recognizer->pipeline.embed(es::api::read_image(crop)).data(), length, to);
  });
}

void edgesight_recognizer_free(edgesight_recognizer* recognizer) { delete recognizer; }

edgesight_status edgesight_matcher_create(const edgesight_model* model,
                                          const edgesight_matcher_options* options,
                                          edgesight_matcher** matcher) {
  return guarded(matcher, [&] {
    const es::Model& loaded = *required(model, "model").model;
    if (!loaded.embedding) throw es::Error(es::Fault::Model, loaded.name + " gives no embeddings");
    const es::EmbeddingSpec& spec = *loaded.embedding;
    return new edgesight_matcher{
        {std::make_shared<const es::MatchSpec>(spec.length, spec.false_match_curve, spec.matching),
         es::api::read_options(options)}};
  });
}

edgesight_status edgesight_matcher_enroll(edgesight_matcher* matcher, int64_t person,
                                          const float* embeddings, size_t count) {
  return guarded([&] {
    es::Matcher& people = required(matcher, "matcher").people;
    const float* const rows = &required(embeddings, "embeddings");
    if (!count) throw es::Error(es::Fault::Argument, "there are no embeddings to enrol");
    for (size_t i = 0; i < count; ++i) people.check_usable(rows + i * people.length());
    people.add(person, rows, count);
  });
}

edgesight_status edgesight_matcher_remove(edgesight_matcher* matcher, int64_t person) {
  return guarded([&] {
    if (!required(matcher, "matcher").people.remove(person)) throw es::not_enrolled(person);
  });
}

edgesight_status edgesight_match(const edgesight_matcher* matcher, const float* embedding,
                                 edgesight_match_result* results, size_t count) {
  return guarded([&] {
    std::fill_n(&required(results, "results"), count, edgesight_match_result{});
    const es::Matcher& people = required(matcher, "matcher").people;
    const auto matches = people.identify(people.prepare(&required(embedding, "embedding")), count);
    std::transform(matches.begin(), matches.end(), results, result_of);
  });
}

edgesight_status edgesight_match_person(const edgesight_matcher* matcher, int64_t person,
                                        const float* embedding, edgesight_match_result* result) {
  return guarded([&] {
    required(result, "result") = {};
    const es::Matcher& people = required(matcher, "matcher").people;
    *result = result_of(people.verify(person, people.prepare(&required(embedding, "embedding"))));
  });
}

void edgesight_matcher_free(edgesight_matcher* matcher) { delete matcher; }
