#pragma once

#include <map>
#include <span>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// The inputs that gradients reach.
constexpr Sources kDifferentiable = mask(Source::Carry, Source::Fitted, Source::Weight);

/// Forward mode: how `results` change when each key of `directions` changes by its value.
std::vector<Id> tangents(Graph& graph, std::span<const Id> results,
                         const std::map<Id, Id>& directions);

struct Adjoints {
  std::map<Id, Id> of_inputs;
  std::vector<Id> of_layers;  ///< Outer instructions.
};

/// Reverse mode, with the gradient at result i taken from input i of Source::Seed.
Adjoints adjoints(Graph& graph, std::span<const Id> results);

}  // namespace odeon::compile
