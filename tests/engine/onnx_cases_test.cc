// ONNX's own test cases: each gives its expected values or is refused.

#include <algorithm>
#include <filesystem>
#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/onnx/import.h"
#include "engine/onnx/tensor_proto.h"
#include "engine/runtime/operators.h"
#include "tests/engine/models.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<HostTensor>> ReadTensors(const fs::path& folder, const char* stem) {
  std::vector<HostTensor> tensors;
  while (true) {
    const fs::path path = folder / "test_data_set_0" / absl::StrCat(stem, tensors.size(), ".pb");
    if (!fs::exists(path)) return tensors;
    SPOTTER_ASSIGN_OR_RETURN(HostTensor tensor, ParseTensor(ReadBytes(path)));
    tensors.push_back(std::move(tensor));
  }
}

// The cases pass weights and shapes as inputs, where models hold them as constants.
absl::StatusOr<std::vector<HostTensor>> RunCase(const fs::path& folder,
                                                std::set<std::string>& ops) {
  SPOTTER_ASSIGN_OR_RETURN(Graph graph,
                           ImportOnnx(ReadBytes(folder / "model.onnx"), CheckOperator));
  SPOTTER_ASSIGN_OR_RETURN(std::vector<HostTensor> inputs, ReadTensors(folder, "input_"));
  for (const Node& node : graph.nodes) ops.insert(node.op);
  for (; graph.inputs.size() > 1; graph.inputs.pop_back(), inputs.pop_back()) {
    graph.values[graph.inputs.back().value].constant = std::make_shared<HostTensor>(inputs.back());
  }
  SPOTTER_ASSIGN_OR_RETURN(const auto network, Network::Compile(std::move(graph), cpu::BestIsa()));
  cpu::Context context;
  return network->Run(inputs, context);
}

TEST(OnnxCases, PassOrAreRefused) {
  std::set<std::string> proven;
  int passed = 0;
  for (const fs::path& folder : fs::recursive_directory_iterator(ONNX_TEST_DATA)) {
    if (!fs::exists(folder / "model.onnx")) continue;
    SCOPED_TRACE(folder.filename());
    std::set<std::string> ops;
    const absl::StatusOr<std::vector<HostTensor>> got = RunCase(folder, ops);
    if (!got.ok()) {
      // No case is malformed, so the reason must be a limit of ours.
      EXPECT_TRUE(absl::IsUnimplemented(got.status()) || Refused(got, "type is U8") ||
                  Refused(got, "weights: "))
          << got.status();
      continue;
    }
    const std::vector<HostTensor> expected = Must(ReadTensors(folder, "output_"));
    ASSERT_EQ(got->size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(Near((*got)[i], expected[i], 1e-5));
    proven.merge(ops);
    ++passed;
  }
  EXPECT_GE(passed, 170);
  for (const absl::string_view op : OperatorNames()) {
    // Swish is newer than these cases. FuseSwish's test covers it.
    EXPECT_TRUE(op == "Swish" || proven.contains(std::string(op))) << op;
  }
}

TEST(Docs, ListTheSupportedOperators) {
  const std::string page =
      absl::StrReplaceAll(ReadBytes(SPOTTER_SOURCE "/docs/models.md"), {{"\n", " "}});
  const std::string list = absl::StrCat("  ", absl::StrJoin(OperatorNames(), ", "), ".");
  EXPECT_TRUE(absl::StrContains(page, list)) << list;
}

}  // namespace
}  // namespace spotter::test
