// Checks the caller's structs, and puts them in the pipeline's terms.
#pragma once

#include "api/edgesight.h"
#include "pipeline/detect/detector.h"
#include "pipeline/embed/matcher.h"

namespace es::api {

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) throw Error(Fault::Argument, std::string(name) + " is NULL");
  return *pointer;
}

// The upright view.
Image read_image(const edgesight_image*);

DetectorOptions read_options(const edgesight_detector_options*, const edgesight_model_info&);
MatchOptions read_options(const edgesight_matcher_options*);

}  // namespace es::api
