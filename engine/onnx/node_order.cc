#include "engine/onnx/node_order.h"

#include <algorithm>
#include <queue>
#include <string_view>
#include <unordered_map>

#include <onnx/onnx_pb.h>

#include "engine/graph/graph.h"

namespace spotter {

absl::StatusOr<std::vector<int>> NodeOrder(const onnx::GraphProto& graph) {
  const int count = graph.node_size();
  std::unordered_map<std::string_view, int> producers;
  for (int node = 0; node < count; ++node) {
    for (const std::string& output : graph.node(node).output()) {
      if (!output.empty()) producers.emplace(output, node);
    }
  }
  std::vector<std::vector<int>> readers(count);
  std::vector<int> awaited(count);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < count; ++node) {
    for (const std::string& input : graph.node(node).input()) {
      const auto producer = producers.find(input);
      if (producer == producers.end()) continue;
      readers[producer->second].push_back(node);
      ++awaited[node];
    }
    if (awaited[node] == 0) ready.push(node);
  }

  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (std::ssize(order) == count) return order;
  const auto stuck = std::ranges::find_if(awaited, [](int inputs) { return inputs > 0; });
  const onnx::NodeProto& node = graph.node(static_cast<int>(stuck - awaited.begin()));
  return Invalid(
      "the graph has a cycle, at or before ",
      Node{node.output().empty() ? node.name() : node.output(0), node.op_type()}.Label());
}

}  // namespace spotter
