#include "odeon/apps/python/python_parts.h"

#include <ATen/ExpandUtils.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "odeon/apps/python/interpreter.h"
#include "odeon/core/compile/tracer.h"

namespace odeon::python {
namespace {

using NamedTensors = std::map<std::string, Tensor>;

/// What an `odeon._parts.Physics` says of its function.
struct PhysicsSignature {
  std::vector<std::string> required;
  std::vector<std::string> optional;
  std::map<std::string, std::vector<double>> fits;  ///< A module's parameters, with their starts.
};

/// `[batch, size]`, from what broadcasts to that.
Tensor rate_of_state(const Quantity& state, Tensor rate, int64_t batch) {
  const auto given = rate.sizes().vec();
  if (rate.dim() == 1 && state.size() == 1) rate = rate.unsqueeze(1);
  require(at::is_expandable_to(rate.sizes(), {batch, state.size()}),
          "the derivative of '{}' must be [batch, {}], but is [{}] for a batch of {}", state.name,
          state.size(), fmt::join(given, ", "), batch);
  return rate.to(at::kDouble).expand({batch, state.size()});
}

/// A function that takes `t`, states and parameters by name, each `[batch, size]`.
class PythonPhysics : public Physics {
 public:
  PythonPhysics(SharedObject function, PhysicsInfo info, std::vector<std::string> fits)
      : function_(std::move(function)), info_(std::move(info)), fits_(std::move(fits)) {}

  PhysicsInfo info() const override { return info_; }

  std::shared_ptr<const Physics> shaped(const std::vector<Quantity>& states,
                                        const Shapes& /*shapes*/) const override {
    auto sized = info_;
    std::copy_n(states.begin(), sized.states.size(), sized.states.begin());
    return std::make_shared<const PythonPhysics>(function_, std::move(sized), fits_);
  }

  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override {
    NamedTensors values{{"t", time.unsqueeze(1)}};
    for (int64_t offset = 0; const auto& own : info_.states) {
      values[own.name] = state.narrow(1, offset, own.size());
      offset += own.size();
    }
    for (const auto& parameter : info_.parameters)
      values[parameter.name] = parameters(parameter.name);
    if (rows_share_fits(values)) return rates(values);

    std::vector<Tensor> rows;
    for (int64_t row = 0; row < state.size(0); ++row) {
      auto own = values;
      for (auto& [name, value] : own) value = value.narrow(0, row, 1);
      rows.push_back(rates(own));
    }
    return at::cat(rows);
  }

 private:
  /// A module's parameters have no axis for the batch, so it takes those of the first row. That
  /// does not serve if the rows differ, or if each needs its own derivative.
  bool rows_share_fits(const NamedTensors& values) const {
    return std::ranges::all_of(fits_, [&](const std::string& name) {
      const auto& value = values.at(name);
      return value.size(0) <= 1 ||
             (compile::Tracer::active() == nullptr && !value.requires_grad() &&
              value.equal(value[0].expand_as(value)));
    });
  }

  Tensor rates(const NamedTensors& values) const {
    std::vector<std::string> names;
    std::ranges::transform(info_.states, std::back_inserter(names), &Quantity::name);
    std::vector<Tensor> parts;
    run_user_code([&] { parts = (*function_)(values, names).cast<std::vector<Tensor>>(); });
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i] = rate_of_state(info_.states.at(i), parts[i], values.at("t").size(0));
    return at::cat(parts, 1);
  }

  SharedObject function_;
  PhysicsInfo info_;
  std::vector<std::string> fits_;
};

std::shared_ptr<const Physics> read_python_physics(const SharedObject& function,
                                                   const PhysicsSignature& signature,
                                                   const Setting& block) {
  const auto is_listed = [&](const char* key, const std::string& name) {
    return std::ranges::contains(block[key].keys(), name) && block[key][name].given();
  };
  PhysicsInfo info{.summary = "A Python function"};
  for (const auto& [name, start] : block["states"].entries()) {
    if (!is_listed("algebraic", name))
      info.states.push_back({.name = name, .any_size = true, .place = start.place()});
  }
  block.place().require(!info.states.empty(), "'physics.states' must give each state its start");
  const auto declare = [&](const std::string& name) {
    if (name != "t" && !std::ranges::contains(info.states, name, &Quantity::name))
      info.parameters.push_back({.name = name, .any_size = true, .place = block.place()});
  };
  std::ranges::for_each(signature.required, declare);
  for (const auto& name : signature.optional) {
    if (is_listed("parameters", name) || is_listed("outputs", name) || is_listed("algebraic", name))
      declare(name);
  }
  std::vector<std::string> fits;
  for (const auto& [name, start] : signature.fits) {
    if (!is_listed("parameters", name))
      block["parameters"][name].replace(fmt::format("{{fit: [{}]}}", fmt::join(start, ", ")));
    declare(fits.emplace_back(name));
  }
  return std::make_shared<const PythonPhysics>(function, std::move(info), std::move(fits));
}

PhysicsFactory physics_factory_of(const pybind11::object& physics) {
  const PhysicsSignature signature{
      physics.attr("required").cast<std::vector<std::string>>(),
      physics.attr("optional").cast<std::vector<std::string>>(),
      physics.attr("fits").cast<std::map<std::string, std::vector<double>>>()};
  return [function = share(physics), signature](const Setting& block) {
    return read_python_physics(function, signature, block);
  };
}

/// An `odeon._parts.Network`. Both hold the same tensors, so training reaches Python's.
class PythonLayers : public torch::nn::Module {
 public:
  explicit PythonLayers(const pybind11::object& network) : network_(share(network)) {
    using Entries = std::vector<std::pair<std::string, Tensor>>;
    for (const auto& [key, tensor] : network.attr("parameters").cast<Entries>())
      register_parameter(key, tensor, tensor.requires_grad());
    for (const auto& [key, tensor] : network.attr("buffers").cast<Entries>())
      register_buffer(key, tensor);
  }

  Tensor forward(const Tensor& inputs) const {
    Tensor result;
    run_user_code([&] { result = (*network_)(inputs).cast<Tensor>(); });
    return result;
  }

 private:
  SharedObject network_;
};

}  // namespace

OwnParts own_parts_of(const pybind11::handle& parts) {
  OwnParts own;
  if (const pybind11::object physics = parts.attr("physics"); !physics.is_none())
    own.physics = physics_factory_of(physics);
  for (const auto& name : parts.attr("networks")) {
    const auto term = name.cast<std::string>();
    own.networks[term] = [make = share(parts.attr("network")), term](size_t member) {
      std::shared_ptr<PythonLayers> layers;
      run_user_code([&] { layers = std::make_shared<PythonLayers>((*make)(term, member)); });
      return OwnLayers(layers);
    };
  }
  return own;
}

}  // namespace odeon::python
