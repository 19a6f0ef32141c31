#pragma once

#include <stdexcept>
#include <string>

namespace es {

enum class Fault { Argument, Image, Model, Device };

struct Error : std::runtime_error {
  Error(Fault what_failed, const std::string& message)
      : std::runtime_error(message), fault(what_failed) {}
  Fault fault;
};

}  // namespace es
