#pragma once

#include <c10/macros/Macros.h>
#include <torch/version.h>

#include "odeon/core/registry.h"

/// What a plug-in and the program that loads it must agree on.
#define ODEON_BUILD_STAMP                                          \
  "Odeon " ODEON_VERSION " (interface 2), LibTorch " TORCH_VERSION \
  ", C++11 ABI " C10_STRINGIZE(_GLIBCXX_USE_CXX11_ABI)

/// Makes a shared library into a plug-in for the Physics class `Module`. Use it once.
#define ODEON_PLUGIN(Module)                                                 \
  extern "C" C10_EXPORT const char odeon_plugin_stamp[] = ODEON_BUILD_STAMP; \
  extern "C" C10_EXPORT void odeon_plugin(odeon::PhysicsFactory* factory) {  \
    *factory = odeon::make_physics<Module>;                                  \
  }
