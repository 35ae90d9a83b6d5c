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
  // Null if that input is computed or left out.
  const HostTensor* Constant(size_t input) const { return graph_.Constant(node_.input(input)); }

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
  // It must be as long as the fallback.
  Shape Ints(const std::string& name, const Shape& fallback);
  // For an attribute that makes no difference in the cases that the caller supports.
  void Ignore(const std::string& name) { read_.insert(name); }

  void Fail(const absl::Status& status) { status_.Update(status); }
  absl::Status Finish() const;

 private:
  const Graph& graph_;
  const Node& node_;
  std::set<std::string> read_;
  absl::Status status_;
};

// The function of a Relu, Clip, Sigmoid or the like. Empty for other operators.
std::optional<Activation> ReadActivation(NodeReader& reader);

// The window of a Conv or a pool, whose padding may depend on the input's size.
struct WindowRule {
  enum class AutoPad { kOff, kSameUpper, kSameLower };

  static WindowRule Read(NodeReader& reader);
  absl::StatusOr<Window> Resolve(Extent kernel, Extent input) const;

  Window window;
  AutoPad auto_pad = AutoPad::kOff;
};

}  // namespace spotter
