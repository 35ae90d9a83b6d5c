// What ONNX's own cases leave out: layouts, shapes that depend on the data, and bad arguments.

#include <cstdlib>

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "engine/runtime/operators.h"
#include "tests/engine/models.h"
#include "tests/support/generators.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

std::string OperatorTable() {
  std::string table = "| Operator | Types of its data | Limits |\n|---|---|---|\n";
  for (const OperatorInfo& info : SupportedOperators()) {
    const auto name = [](std::string* out, DataType type) { absl::StrAppend(out, ToString(type)); };
    absl::StrAppend(&table, "| ", info.op, " | ", absl::StrJoin(info.types, " ", name), " | ",
                    info.limits, info.limits.empty() ? "|\n" : " |\n");
  }
  return table;
}

TEST(Docs, EndWithTheRegistrysOperators) {
  const std::filesystem::path path = SPOTTER_SOURCE "/docs/operators.md";
  const std::string page = ReadBytes(path);
  const std::string wanted = page.substr(0, page.find("| Operator |")) + OperatorTable();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  if (std::getenv("SPOTTER_UPDATE_DOCS") != nullptr) WriteBytes(path, wanted);
  EXPECT_EQ(page, wanted) << "run this test with SPOTTER_UPDATE_DOCS=1";
}

constexpr char kConstants[] = R"(
  one = Constant<value_ints = [1]>()  three = Constant<value_ints = [3]>()
  picks = Constant<value = int64[2,2] {3, 0, -1, 0}>()
  borders = Constant<value_ints = [0, 0, 2, -1, 0, 0, 9, 3]>()
  twice = Constant<value_ints = [1, 2, 1, 2]>()
  sizes = Constant<value_ints = [2, 8, 7, 4]>()
  grouped = Constant<value_ints = [0, 2, -1]>()
  ones = Constant<value_floats = [1.0, 1.0]>()  zeros = Constant<value_floats = [0.0, 0.0]>()
)";

// Each takes x, of [2,8,4,6].
constexpr const char* kUses[] = {
    "y = Softmax<axis = 1>(x)",
    "y = Softmax<axis = 2>(x)",
    "y = ReduceMean<axes = [2, 3]>(x)",
    "y = ReduceMax<axes = [0, 2], keepdims = 0>(x)",
    "y = ReduceL2<axes = [1]>(x)",
    "y = GlobalMaxPool(x)",
    "i = ArgMax<axis = 1>(x) y = Cast<to = 1>(i)",
    "y, i = TopK<axis = 2>(x, three)",
    "y = CumSum(x, one)",
    "y = Gather<axis = 1>(x, picks)",
    "y = Gather<axis = 3>(x, picks)",
    "i = ArgMin<axis = 3>(x) y = GatherElements<axis = 3>(x, i)",
    "i = ArgMin<axis = 1>(x) u = ReduceMax<axes = [1]>(x) y = ScatterElements<axis = 1>(x, i, u)",
    "y = Pad<mode = \"reflect\">(x, borders)",
    "y = Pad<mode = \"edge\">(x, borders)",
    "y = Pad(x, borders)",
    "y = Tile(x, twice)",
    "y = DepthToSpace<blocksize = 2>(x)",
    "y = SpaceToDepth<blocksize = 2>(x)",
    "y = Resize<mode = \"cubic\">(x, , , sizes)",
    "y = Resize(x, , , sizes)",
    "y = ConvTranspose<strides = [2, 3], pads = [1, 0, 0, 1], group = 2>(x, wt, wb)",
    "y = AveragePool<kernel_shape = [2, 3], dilations = [2, 1]>(x)",
    "y = LayerNormalization<axis = -1>(x, wl)",
    "y = GroupNormalization<num_groups = 2>(x, wg, wg)",
    "a=Reshape(x, grouped) b=InstanceNormalization(a, ones, zeros) s=Shape(x) y=Reshape(b, s)",
    "t = Transpose<perm = [0, 1, 3, 2]>(x) y = MatMul(x, t)",
    "t = Transpose<perm = [0, 1, 3, 2]>(x) y = MatMul(t, x)",
    "y = MatMul(x, wm)",
    "y = Einsum<equation = \"nchw,ndhw->dnc\">(x, x)",
    "y = GridSample(x, wp)",
    "c = Less(x, wl) y = Where(c, x, wl)",
};

// The same values, as a range of the channels of an NHWC picture and with two axes turned.
TEST(Operators, GiveTheSameInAnyLayout) {
  Random random(1);
  const std::vector inputs = {RandomTensor({2, 8, 4, 6}, random)};
  for (const char* use : kUses) {
    const auto run = [&](const char* arrange) {
      return RunOn(
          *Must(Compile(absl::Substitute(
              R"((float[2,8,4,6] in, float[8,4,3,2] wt, float[8] wb, float[6] wl, float[2] wg,
              float[6,5] wm, float[2,3,5,2] wp) => (float y) { $0 $1 $2 })",
              kConstants, arrange, use))),
          inputs)[0];
    };
    const HostTensor row_major = run("x = Identity(in)");
    for (const char* arrange :
         {"x = MaxPool<kernel_shape = [1, 1]>(in)",
          "p = MaxPool<kernel_shape = [1, 1]>(in) q = Concat<axis = 1>(p, p) r, x = Split<axis = "
          "1>(q)",
          R"(p = Transpose<perm = [3, 2, 0, 1]>(in) q = MaxPool<kernel_shape = [1, 1]>(p)
             x = Transpose<perm = [2, 3, 1, 0]>(q))"}) {
      EXPECT_TRUE(Near(run(arrange), row_major, 1e-5)) << arrange << " " << use;
    }
  }
}

TEST(Einsum, ContractsAsTheSpelledOutSumDoes) {
  Random random(1);
  const auto outputs =
      RunOn(*Must(Compile(R"(
    (float[2,3,5,4] a, float[2,7,3,5] b) => (float y, float sum) {
      y = Einsum<equation = "bmch,bnmc->bmhn">(a, b)
      turned = Transpose<perm = [0, 2, 3, 1]>(b)
      third = Constant<value_ints = [3]>()  fourth = Constant<value_ints = [4]>()
      second = Constant<value_ints = [2]>()
      left = Unsqueeze(a, fourth)  right = Unsqueeze(turned, third)  all = Mul(left, right)
      sum = ReduceSum<keepdims = 0>(all, second)
    })")),
            {RandomTensor({2, 3, 5, 4}, random), RandomTensor({2, 7, 3, 5}, random)});
  EXPECT_TRUE(Near(outputs[0], outputs[1], 1e-5));
}

TEST(Plan, ServesShapesThatChangeWithTheData) {
  const auto network = Must(Compile(R"((float[4] x) => (float kept, float all) {
    all = Relu(x)  at = NonZero(all)  rows = Transpose(at)  picked = GatherND(all, rows)
    kept = Add(picked, picked)
  })"));
  const auto plan = Must(network->PlanFor({{DataType::kF32, {4}}}));
  EXPECT_FALSE(plan->outputs()[0].described());
  EXPECT_EQ(plan->outputs()[1].shape, Shape{4});
  const auto kept = [&](const std::vector<float>& x) {
    return RunOn(*network, {HostTensor::Of(x)})[0].Floats();
  };
  EXPECT_EQ(kept({1, -2, 3, 4}), (std::vector<float>{2, 6, 8}));
  EXPECT_EQ(kept({-1, -2, -3, -4}), std::vector<float>());
  EXPECT_EQ(kept({0, 5, 0, 0}), std::vector<float>{10});
}

TEST(Operators, NameTheNodeThatMeetsABadIndex) {
  const auto network = Must(Compile("(float[2] x, int64[2] i) => (float y) { y = Gather(x, i) }"));
  cpu::Context context;
  const std::vector inputs = {HostTensor::Of(std::vector{1.0f, 2.0f}), HostTensor::Of(Shape{0, 2})};
  EXPECT_TRUE(Refused(network->Run(inputs, context),
                      "node \"y\" (Gather): index 2 is outside an axis of 2"));
}

TEST(Resize, LeavesAloneTheAxesThatKeepTheirSize) {
  const auto network = Must(Compile(R"((float[2,1] x) => (float y) {
    sizes = Constant<value_ints = [2, 2]>()
    y = Resize<mode = "linear", coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, , , sizes)
  })"));
  HostTensor x(DataType::kF32, {2, 1});
  x.data<float>()[1] = 4;
  EXPECT_EQ(RunOn(*network, {x})[0].Floats(), (std::vector<float>{0, 0, 4, 4}));
}

TEST(Plan, TakesConcatenationsNestedToAnyDepth) {
  constexpr int kDepth = 30000;
  std::string graph = "(float[1,2,2,2] x, float[2,2,1,1] w) => (float y) { v0 = Conv(x, w) ";
  for (int i = 0; i < kDepth; ++i)
    absl::SubstituteAndAppend(&graph, "v$0 = Concat<axis = 1>(v$1) ", i + 1, i);
  absl::SubstituteAndAppend(&graph, "y = Sub(v$0, v0) }", kDepth);
  Random random(1);
  EXPECT_EQ(RunOn(*Must(Compile(graph)), {RandomTensor({1, 2, 2, 2}, random)})[0].Floats(),
            std::vector<float>(8));
}

TEST(Network, CountsSharedWeightsOnceForEachLayer) {
  std::string graph = R"((float[1,1024,1,1] v0) => (float v600) {
    shape = Constant<value_ints = [1024, 1024, 1, 1]>()  shared = ConstantOfShape(shape) )";
  for (int i = 0; i < 600; ++i)
    absl::SubstituteAndAppend(&graph, "v$0 = Conv(v$1, shared) ", i + 1, i);
  EXPECT_TRUE(Refused(Compile(graph + "}"), "weights would take 2400 MiB"));
}

TEST(Operators, RefuseAbsurdSizesBeforeSpendingAnything) {
  const auto plan = [](const char* shape, const char* nodes) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const auto network, Compile(absl::Substitute(R"(
      (float[1] x) => (float y) { s = Constant<value_ints = [$0]>()  $1 })",
                                                                          shape, nodes)));
    return network->PlanFor({{DataType::kF32, {1}}}).status();
  };
  EXPECT_TRUE(Refused(plan("40000, 40000", "y = Expand(x, s)"), "MiB, past the limit"));
  EXPECT_TRUE(Refused(plan("40000, 40000", "y = ConstantOfShape(s)"), "MiB, past the limit"));
  EXPECT_TRUE(Refused(plan("4000000, 4000000", "y = Expand(x, s)"), "elements"));
  EXPECT_TRUE(Refused(plan("17000, 17000", "a = Expand(x, s) y = MatMul(a, a)"), "operations"));
  EXPECT_TRUE(Refused(plan("1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "y = Reshape(x, s)"), "17 axes"));
}

}  // namespace
}  // namespace spotter::test
