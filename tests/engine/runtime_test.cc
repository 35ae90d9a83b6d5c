#include <absl/strings/substitute.h>

#include "engine/runtime/arena.h"
#include "tests/engine/models.h"
#include "tests/support/generators.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/upsample_cases.h"

namespace spotter::test {
namespace {

TEST(Arena, SharesMemoryOnlyBetweenBlocksWhoseLivesDoNotMeet) {
  EXPECT_TRUE(rc::check([] {
    std::vector<ArenaBlock> blocks(Draw(1, 30));
    for (ArenaBlock& block : blocks) {
      block = {.bytes = Draw(1, 1000), .first_step = Draw(0, 20)};
      block.last_step = block.first_step + Draw(0, 5);
    }
    const int64_t size = PlaceBlocks(blocks);
    for (const ArenaBlock& a : blocks) {
      RC_ASSERT(a.offset % cpu::Buffer::kAlignment == 0 && a.offset + a.bytes <= size);
      for (const ArenaBlock& b : blocks) {
        if (&a == &b || a.last_step < b.first_step || b.last_step < a.first_step) continue;
        RC_ASSERT(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }));
}

// Where each element lies, in row-major order.
std::vector<int64_t> Offsets(const View& view) {
  std::vector<int64_t> offsets = {view.offset};
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    for (const int64_t outer : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < view.shape[axis]; ++i) {
        offsets.push_back(outer + i * view.strides[axis]);
      }
    }
  }
  return offsets;
}

// Found by the fuzzer, which split a tensor of no rows.
TEST(View, OfNoElementsDoesNotPointPastItsStart) {
  const View empty = {DataType::kF32, {0, 6}, {6, 1}};
  EXPECT_EQ(empty.Sliced(1, 3, 3).data(), empty.data());
}

TEST(View, ReshapesWithoutMovingAnElementOrNotAtAll) {
  EXPECT_TRUE(rc::check([] {
    View view = {DataType::kF32, {Draw(1, 2), Draw(1, 4), Draw(1, 4), Draw(1, 6)}};
    view.strides = Draw(0, 1) == 1 ? ChannelsLast(view.shape) : DenseStrides(view.shape);
    const int64_t axis = Draw(0, 3);
    view = view.Sliced(axis, 0, Draw(1, view.shape[axis]));
    Shape shape;
    for (int64_t rest = view.size(); rest > 1;) {
      if (const int64_t extent = Draw(1, 6); rest % extent == 0) rest /= shape.emplace_back(extent);
    }
    const std::optional<View> reshaped = view.Reshaped(shape);
    RC_ASSERT(reshaped.has_value() || !view.IsRowMajor());
    if (reshaped) RC_ASSERT(Offsets(*reshaped) == Offsets(view));
  }));
}

// Blocks that keep the shape [N,8,6,6]. $0 is the result, and $1 and $2 are earlier values.
constexpr const char* kBlocks[] = {
    "$0 = Conv($1, w1, wb)",
    "$0 = Conv<pads = [1, 1, 1, 1]>($1, w3)",
    "$0 = Conv<pads = [2, 2, 2, 2], dilations = [2, 2]>($1, w3, wb)",
    "$0 = Conv<pads = [1, 1, 1, 1], group = 8>($1, wd)",
    "$0 = Relu($1)",
    "$0a = Sigmoid($1) $0 = Mul($1, $0a)",
    "$0 = Add($1, $2)",
    "$0 = Identity($1)",
    "$0 = Softmax<axis = 1>($1)",
    "$0 = PRelu($1, $2)",
    "$0a = Less($1, $2) $0 = Where($0a, $1, $2)",
    "$0 = ConvTranspose<pads = [1, 1, 1, 1]>($1, w3, wb)",
    "$0a = Abs(wb) $0 = BatchNormalization<epsilon = 1.0>($1, wb, wb, wb, $0a)",
    "$0a, $0b = Split<axis = 1>($1) $0c = Concat<axis = 1>($0a, $0b, $2) $0 = Conv($0c, w2)",
    "$0 = InstanceNormalization<epsilon = 0.1>($1, wb, wb)",
    "$0 = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>($1)",
    "$0a = GlobalAveragePool($1) $0 = Mul($2, $0a)",
    "$0 = Transpose<perm = [0, 1, 3, 2]>($1)",
    "$0a = Concat<axis = 1>($1, $2) $0 = Conv($0a, w2)",
    R"($0a = Concat<axis = 1>($1, $2) $0b = Concat<axis = 1>($2, $0a)
       $0c, $0, $0d = Split<axis = 1>($0b))",
    "$0a, $0b = Split<axis = 1>($1) $0c = Relu($0a) $0 = Concat<axis = 1>($0b, $0c)",
    "$0a, $0b = Split<axis = 3>($1) $0 = Concat<axis = 3>($0b, $0a)",
    R"($0a = Reshape($1, grouped) $0b = Transpose<perm = [0, 2, 1, 3, 4]>($0a) $0c = Shape($2)
       $0 = Reshape($0b, $0c))",
    "$0a = Conv<strides = [2, 2]>($1, w1) $0 = Resize($0a, , doubled)",
};

TEST(Plan, OfARandomGraphEqualsItsNodes) {
  EXPECT_TRUE(rc::check([] {
    const int64_t count = Draw(1, 12);
    std::string nodes;
    for (int64_t i = 1; i <= count; ++i) {
      const auto earlier = [&] { return absl::StrCat("v", i - Draw(1, std::min<int64_t>(i, 3))); };
      absl::SubstituteAndAppend(&nodes, kBlocks[Draw(0, std::ssize(kBlocks) - 1)],
                                absl::StrCat("v", i), earlier(), earlier());
      nodes += "\n";
    }
    SPOTTER_RC_EXPECT(EqualsItsNodes(absl::Substitute(
        R"((float[$0,8,6,6] v0, float[8,8,1,1] w1, float[8,16,1,1] w2, float[8,8,3,3] w3,
            float[8,1,3,3] wd, float[8] wb) => (float v$1, float v$2) {
          grouped = Constant<value_ints = [0, 2, 4, 6, 6]>()
          doubled = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
          $3})",
        Draw(1, 2), count, Draw(0, count - 1), nodes)));
  }));
}

TEST(Plan, OfAStemEqualsItsNodesAtAnyWidthAndPadding) {
  EXPECT_TRUE(rc::check([] {
    SPOTTER_RC_EXPECT(EqualsItsNodes(absl::Substitute(
        R"((float[2,3,7,$0] x, float[16,3,3,$1] w, float[16] wb) => (float y) {
          y = Conv<strides = [2, 2], pads = [1, $2, 1, $3]>(x, w, wb) })",
        Draw(7, 20), Draw(1, 7), Draw(0, 3), Draw(0, 3))));
  }));
}

constexpr char kAnySize[] =
    R"((float[1,4,H,W] x, float[4,4,1,1] w, float[4,8,1,1] w2) => (float y) {
  a = Conv(x, w)  b = Conv(a, w)  c = Concat<axis = 1>(a, b)  y = Conv(c, w2)
})";

absl::StatusOr<std::shared_ptr<const Plan>> PlanAt(const Network& network, const Shape& shape) {
  return network.PlanFor({{DataType::kF32, shape, Layout::kNhwc}});
}

TEST(Plan, MakesThePartsOfAConcatInPlace) {
  // Three convolutions, and the output's turn to row-major.
  EXPECT_EQ(Must(PlanAt(*Must(Compile(kAnySize)), {1, 4, 3, 3}))->steps().size(), 4);
}

TEST(Plan, IsCachedForTheMostRecentShapes) {
  const auto network = Must(Compile(kAnySize));
  const auto at = [&](int64_t width) { return Must(PlanAt(*network, {1, 4, 1, width})); };
  const auto kept = at(1);
  const auto evicted = at(2);
  for (size_t i = 1; i < Network::kCachedPlans; ++i) {
    EXPECT_EQ(at(1), kept);
    at(2 + static_cast<int64_t>(i));
  }
  EXPECT_EQ(at(1), kept);
  EXPECT_NE(at(2), evicted);
}

TEST(Plan, IsRefusedForAWrongOrHugeInput) {
  const auto network = Must(Compile(kAnySize));
  EXPECT_TRUE(Refused(PlanAt(*network, {1, 3, 2, 2}), "must be F32 [1,4,any,any]"));
  EXPECT_TRUE(Refused(network->PlanFor({}), "takes 1 inputs"));
  EXPECT_TRUE(Refused(PlanAt(*network, {1, 4, 8000, 8000}), "past the limit"));
}

SPOTTER_ISA_SUITE(OneLayerUpsample);

TEST_P(OneLayerUpsample, IsExactInFiveRounds) {
  Random random(1);
  cpu::Buffer arena;
  std::unique_ptr<Network> network;
  for (const UpsampleDesc& desc : UpsampleMatrix()) {
    const auto [height, width] = desc.input.extent();
    const int64_t channels = desc.input.channels();
    const std::string graph = absl::Substitute(
        "(float[1,$0,$1,$2] x) => (float y) { y = Upsample<scales = [1.0, 1.0, $3.0, $4.0]>(x) }",
        channels, height, width, desc.factor.height, desc.factor.width);
    for (int round = 0; round < 5; ++round) {
      network = Must(Compile(graph, /*opset=*/7, isa()));
      const auto plan = Must(network->PlanFor({desc.input}));
      TestTensor input(desc.input);
      const void* const inputs[] = {input.FillUniform(random, -1, 1).data()};
      const Plan::Memory memory = {inputs, arena.Reserve(plan->arena_bytes())};
      const auto outputs = Must(plan->Run(context(), memory));

      ASSERT_EQ(plan->outputs().at(0).shape, desc.output.shape);
      const auto* got = static_cast<const float*>(outputs[0].data);
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t y = 0; y < desc.output.height(); ++y) {
          for (int64_t x = 0; x < desc.output.width(); ++x) {
            const int64_t pixel = y / desc.factor.height * width + x / desc.factor.width;
            ASSERT_EQ(*got++, input.Get(pixel * channels + c)) << graph;
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace spotter::test
