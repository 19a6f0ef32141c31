#pragma once

#include <string>

// Loads a bundle whatever its checksum, and runs a small frame. It returns "ran", "loaded" for a
// bundle that asks for too much work to run here, or why the bundle was refused.
std::string try_bundle(std::string bundle);
