#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/graph/graph.h"
#include "kernels/status.h"
#include "kernels/window.h"

namespace spotter {

// Reads a node's attributes, and remembers what went wrong and what was never asked for. An
// attribute that nobody reads may change the result, so Finish refuses it.
class NodeReader {
 public:
  NodeReader(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  const Node& node() const { return node_; }
  int64_t opset() const { return graph_.opset; }
  bool for_device() const { return graph_.for_device; }
  // Null if that input is computed or left out.
  const HostTensor* Constant(size_t input) const { return graph_.Constant(node_.input(input)); }
  // Says that the operator keeps what it needs of a constant input, and will not ask for it again.
  void Take(size_t input) { taken_.push_back(input); }
  const std::vector<size_t>& taken() const { return taken_; }

  template <typename T>
  std::optional<T> Find(const std::string& name) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return std::nullopt;
    read_.insert(name);
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    Fail(Invalid("attribute ", name, " has the wrong type"));
    return std::nullopt;
  }
  int64_t Int(const std::string& name, int64_t fallback) {
    return Find<int64_t>(name).value_or(fallback);
  }
  float Float(const std::string& name, float fallback) {
    return Find<float>(name).value_or(fallback);
  }
  std::string Text(const std::string& name, const std::string& fallback) {
    return Find<std::string>(name).value_or(fallback);
  }
  // It must be one of `choices`, of which the first is the default. Returns its index.
  template <typename Enum = int>
  Enum Choice(const std::string& name, std::initializer_list<absl::string_view> choices) {
    return static_cast<Enum>(ChoiceIndex(name, choices));
  }
  // It must be as long as the fallback.
  Shape Ints(const std::string& name, const Shape& fallback);
  // For an attribute that makes no difference in the cases that the caller supports.
  void Ignore(const std::string& name) { read_.insert(name); }

  void Fail(const absl::Status& status) { status_.Update(status); }
  absl::Status Finish() const;

 private:
  int ChoiceIndex(const std::string& name, std::initializer_list<absl::string_view> choices);

  const Graph& graph_;
  const Node& node_;
  std::set<std::string> read_;
  std::vector<size_t> taken_;
  absl::Status status_;
};

// The function of a Relu, Clip, Sigmoid or the like. Empty for other operators, and for forms that
// are no Activation.
std::optional<Activation> ReadActivation(NodeReader& reader);

// The output_dtype of a QuantizeLinear or DequantizeLinear.
std::optional<DataType> ReadOutputType(NodeReader& reader);

// How the taps of a Conv or a pool move along one axis.
struct AxisWindow {
  int64_t span() const { return (kernel - 1) * dilation + 1; }

  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

// The windows along all spatial axes, whose padding may depend on the input's size.
struct WindowRule {
  enum class AutoPad { kOff, kValid, kSameUpper, kSameLower };

  static WindowRule Read(NodeReader& reader);
  // As the attributes give them, with no automatic padding.
  absl::StatusOr<std::vector<AxisWindow>> ForKernel(const Shape& kernel) const;
  // `input` is [N, C, ...].
  absl::StatusOr<std::vector<AxisWindow>> Resolve(const Shape& kernel, const Shape& input) const;
  bool pads_same() const { return auto_pad >= AutoPad::kSameUpper; }

  // Empty where the node leaves them out.
  Shape kernel_shape;
  Shape strides;
  Shape dilations;
  Shape pads;
  AutoPad auto_pad = AutoPad::kOff;
};

// For the kernels, from one or two axes. A single one is the width.
Window ToWindow(const std::vector<AxisWindow>& axes);

}  // namespace spotter
