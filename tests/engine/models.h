#pragma once

// Small models, written in ONNX's text syntax.

#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/network.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

// The file of a graph such as "(float[2] x) => (float[2] y) { y = Relu(x) }". Inputs whose names
// begin with "w" become weights from U(-0.5, 0.5).
std::string OnnxFile(const std::string& graph, int opset = 13);

absl::StatusOr<std::unique_ptr<Network>> Compile(const std::string& graph, int opset = 13,
                                                 cpu::Isa isa = cpu::BestIsa());

// F32, from U(-1, 1).
HostTensor RandomTensor(const Shape& shape, Random& random);

std::vector<HostTensor> RunOn(const Network& network, const std::vector<HostTensor>& inputs);

// Each element is within `tolerance` times the larger of 1 and its expected size.
testing::AssertionResult Near(const HostTensor& got, const HostTensor& expected, double tolerance);

// On random inputs, the optimized plan gives what the nodes give one at a time, unfused and each
// into memory of its own. With Precision::kFast it gives roughly that.
testing::AssertionResult EqualsItsNodes(const std::string& graph);

// The operators that are left of `graph`, which must still compute the same.
std::string Optimized(const std::string& graph);

}  // namespace spotter::test
