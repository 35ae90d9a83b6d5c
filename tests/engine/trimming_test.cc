#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "tests/engine/models.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

constexpr Extent kDeclared = {16, 16};

// As an exporter writes a grid: the x and then the y of each cell, at strides 2 and 4.
std::string CellCorners(Extent size) {
  std::vector<std::string> values;
  for (const bool is_x : {true, false}) {
    for (const int64_t stride : {2, 4}) {
      for (int64_t y = 0; y < size.height; y += stride) {
        for (int64_t x = 0; x < size.width; x += stride)
          values.push_back(absl::StrCat(is_x ? x : y, ".0"));
      }
    }
  }
  return absl::StrJoin(values, ",");
}

// The nodes, exported at one size. They may read the maps `fine` and `coarse`, of 4 channels at
// strides 2 and 4, and `cells`, which joins them.
std::unique_ptr<Network> Exported(const std::string& nodes, Extent size) {
  const auto [height, width] = size;
  const std::string graph = R"(
    (float[1,3,$ROWS,$COLUMNS] x, float[4,3,3,3] w, float[4,4,2,2] wt, float[4,4,1,1] wp,
     float[4,4] wm, float[1,4,4,4] wplace) => (float y) {
      fine = Conv<strides = [2,2], pads = [1,1,1,1]>(x, w)
      coarse = MaxPool<kernel_shape = [2,2], strides = [2,2]>(fine)
      flat = Constant<value_ints = [1,4,-1]>()
      fine_cells = Reshape(fine, flat)
      coarse_cells = Reshape(coarse, flat)
      cells = Concat<axis = 2>(fine_cells, coarse_cells)
      corners = Constant<value = float[1,2,$CELLS] {$CORNERS}>()
      zero = Constant<value_ints = [0]>()   one = Constant<value_ints = [1]>()
      two = Constant<value_ints = [2]>()    three = Constant<value_ints = [3]>()
    )" + nodes + "}";
  const auto text = [](int64_t number) { return absl::StrCat(number); };
  return Must(Compile(absl::StrReplaceAll(graph, {{"$ROWS", text(height)},
                                                  {"$COLUMNS", text(width)},
                                                  {"$H2", text(height / 2)},
                                                  {"$W2", text(width / 2)},
                                                  {"$H4", text(height / 4)},
                                                  {"$W4", text(width / 4)},
                                                  {"$COARSE", text(height * width / 16)},
                                                  {"$CELLS", text(height * width * 5 / 16)},
                                                  {"$CORNERS", CellCorners(size)}})));
}

std::unique_ptr<Network> Trimmable(const std::string& nodes) {
  std::unique_ptr<Network> network = Exported(nodes, kDeclared);
  network->AllowTrimming(2);
  return network;
}

absl::Status Plans(const Network& network, Extent size) {
  return network.PlanFor({{DataType::kF32, {1, 3, size.height, size.width}}}).status();
}

void ExpectEqualsSmallerExports(const std::string& nodes) {
  SCOPED_TRACE(nodes);
  const std::unique_ptr<Network> trimmed = Trimmable(nodes);
  ASSERT_TRUE(trimmed->allows_trimming());
  Random random(3);
  for (const Extent size : {kDeclared, Extent{4, 16}, Extent{16, 12}, Extent{12, 8}}) {
    const HostTensor picture = RandomTensor({1, 3, size.height, size.width}, random);
    EXPECT_TRUE(
        Near(RunOn(*trimmed, {picture})[0], RunOn(*Exported(nodes, size), {picture})[0], 1e-6))
        << size.width << "x" << size.height;
  }
}

void ExpectLeftAlone(const std::string& nodes) {
  SCOPED_TRACE(nodes);
  const std::unique_ptr<Network> network = Trimmable(nodes);
  EXPECT_TRUE(Plans(*network, kDeclared).ok());
  EXPECT_TRUE(Refused(Plans(*network, {8, 16}), "must be F32 [1,3,16,16]"));
}

TEST(Trimming, TakesOnlySmallerMultiplesOfTheLargestStride) {
  const std::string nodes = "y = Relu(coarse)";
  EXPECT_TRUE(Refused(Plans(*Exported(nodes, kDeclared), {8, 16}), "must be"));
  const std::unique_ptr<Network> network = Trimmable(nodes);
  EXPECT_TRUE(Plans(*network, {8, 12}).ok());
  for (const Extent size : {Extent{6, 16}, Extent{16, 14}, Extent{20, 16}, Extent{0, 16}})
    EXPECT_TRUE(Refused(Plans(*network, size), "must be"));
}

TEST(Trimming, CropsTheGridsOfJoinedLevels) {
  ExpectEqualsSmallerExports(R"(
    s = Constant<value_ints = [1,2,2,$CELLS]>()  bins = Reshape(cells, s)
    p = Softmax<axis = 1>(bins)  offsets = ReduceSum<keepdims = 0>(p, two)
    a = Sub(corners, offsets)  rest = Slice(cells, two, three, one)
    y = Concat<axis = 1>(a, rest, corners))");
}

TEST(Trimming, CropsAGridWithRowsAndColumns) {
  ExpectEqualsSmallerExports(R"(
    s = Constant<value_ints = [1,2,2,$H4,$W4]>()  anchors = Reshape(coarse, s)
    t = Transpose<perm = [0,1,3,4,2]>(anchors)
    first = Constant<value_float = 0.0>()  step = Constant<value_float = 1.0>()
    last = Constant<value_float = $H4.0>()  line = Range(first, last, step)
    axes = Constant<value_ints = [1,2]>()  rows = Unsqueeze(line, axes)
    a = Add(t, rows)  table = Constant<value_ints = [1,-1,2]>()  y = Reshape(a, table))");
}

TEST(Trimming, FollowsMapsThatGrowAndShrink) {
  ExpectEqualsSmallerExports(
      "s = Constant<value_ints = [1,4,$H2,$W2]>() up = Resize(coarse, , , s) y = Add(up, fine)");
  ExpectEqualsSmallerExports("up = ConvTranspose<strides = [2,2]>(coarse, wt) y = Mul(up, fine)");
  ExpectEqualsSmallerExports(R"(
    less = AveragePool<kernel_shape = [2,2]>(fine)
    s = Constant<value_ints = [1,4,-1]>()  y = Reshape(less, s))");
  ExpectEqualsSmallerExports("c = Conv(fine, wp) m = GlobalAveragePool(c) y = Mul(fine, m)");
}

TEST(Trimming, FollowsEveryOtherCellOfAWholeSide) {
  const std::string far = "far = Constant<value_ints = [99]>() ";
  ExpectEqualsSmallerExports(far + R"(
    odd = Slice(fine, one, far, two, two)  both = Slice(odd, zero, far, three, two)
    y = Add(both, coarse))");
  ExpectLeftAlone(far + "y = Slice(fine, two, far, two, two)");
  ExpectLeftAlone(far + "y = Slice(fine, zero, far, two, three)");
  ExpectLeftAlone(far +
                  "back = Constant<value_ints = [-7]>() y = Slice(fine, back, far, two, two)");
}

TEST(Trimming, FollowsAttentionAmongCells) {
  ExpectEqualsSmallerExports(R"(
    s = Constant<value_ints = [1,2,2,$COARSE]>()  k = Reshape(coarse, s)
    q = Transpose<perm = [0,1,3,2]>(k)  e = MatMul(q, k)  p = Softmax(e)  v = MatMul(k, p)
    back = Constant<value_ints = [1,4,$H4,$W4]>()  m = Reshape(v, back)  y = Conv(m, wp))");
  ExpectEqualsSmallerExports("t = Transpose<perm = [0,2,1]>(cells) y = MatMul(t, wm)");
}

TEST(Trimming, FollowsShapesThatTheGraphComputes) {
  ExpectEqualsSmallerExports("s = Shape(fine) up = Resize(coarse, , , s) y = Add(up, fine)");
}

TEST(Trimming, KeepsTheNumbersThatTheGraphComputesFromShapes) {
  const std::unique_ptr<Network> network = Trimmable(R"(
    s = Shape(x)  rows = Gather(s, two)  f = Cast<to = 1>(rows)  y = Add(x, f))");
  const HostTensor black(DataType::kF32, {1, 3, 4, 16});
  EXPECT_EQ(RunOn(*network, {black})[0].Floats()[0], 16);
}

TEST(Trimming, FollowsTheChoiceOfCells) {
  ExpectEqualsSmallerExports(R"(
    best = ReduceMax<axes = [1], keepdims = 0>(cells)  top, index = TopK(best, three)
    i = Unsqueeze(index, one)  s = Constant<value_ints = [1,4,1]>()  e = Expand(i, s)
    y = GatherElements<axis = 2>(cells, e))");
  ExpectEqualsSmallerExports(R"(
    first = Constant<value_int = 0>()  all = Gather(cells, first)  t = Transpose(all)
    score = Gather(all, first)  bar = Constant<value_float = 0.1>()  good = Greater(score, bar)
    found = NonZero(good)  index = Transpose(found)  y = GatherND(t, index))");
}

TEST(Trimming, FailsToPlanWithFewerCellsThanAreChosen) {
  const std::unique_ptr<Network> network = Trimmable(
      "k = Constant<value_ints = [30]>() f = Reshape(cells, flat) "
      "best = ReduceMax<axes = [1]>(f) y, index = TopK(best, k)");
  EXPECT_TRUE(Plans(*network, {8, 16}).ok());
  EXPECT_TRUE(Refused(Plans(*network, {4, 16}), "cannot choose 30 of 20"));
}

TEST(Trimming, LeavesAloneWhatCutsOrRepeatsCells) {
  ExpectLeftAlone("s = Constant<value_ints = [1,4,2,4,8]>() y = Reshape(fine, s)");
  ExpectLeftAlone("y = Slice(fine, one, three, two)");
  ExpectLeftAlone("y, rest = Split<axis = 2>(cells)");
  ExpectLeftAlone("y = Gather<axis = 2>(cells, three)");
  ExpectLeftAlone("r = Constant<value_ints = [1,1,2,1]>() y = Tile(fine, r)");
  ExpectLeftAlone(R"(back = Constant<value_ints = [-1]>()  end = Constant<value_ints = [-99]>()
                     y = Slice(fine, back, end, two, back))");
}

TEST(Trimming, LeavesAloneWhatMixesCellsOfDifferentOrigins) {
  ExpectLeftAlone("t = Transpose<perm = [0,1,3,2]>(fine) y = Add(t, fine)");
  ExpectLeftAlone("y = MatMul(coarse, wm)");
  ExpectLeftAlone("other = Concat<axis = 2>(coarse_cells, fine_cells) y = Add(other, cells)");
  ExpectLeftAlone("tall = Concat<axis = 2>(fine, fine) y = Conv(tall, wt)");
}

TEST(Trimming, LeavesAloneWhatDependsOnTheNumberOfCells) {
  ExpectLeftAlone("y = ReduceSum(cells, two)");
  ExpectLeftAlone("s = Constant<value_ints = [1,4,6,6]>() y = Resize(coarse, , , s)");
  ExpectLeftAlone(R"(s = Constant<value_ints = [1,4,8,8]>()
    y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(coarse, , , s))");
}

TEST(Trimming, LeavesAloneAPositionEmbedding) {
  ExpectLeftAlone("placed = Add(coarse, wplace) y = Conv(placed, wp)");
  ExpectLeftAlone("c = Conv(coarse, wp) placed = Add(c, wplace) y = Conv(placed, wp)");
}

TEST(Trimming, LeavesAloneThePositionOfACellAsANumber) {
  const std::string choice = "best = ReduceMax<axes = [1]>(cells) top, i = TopK(best, three) ";
  ExpectLeftAlone(choice + "column = Mod(i, three) y = Cast<to = 1>(column)");
  ExpectLeftAlone(choice + "f = Flatten(cells) j = Flatten(i) y = GatherElements<axis = 1>(f, j)");
  ExpectLeftAlone("i = ArgMax<axis = 2>(cells) y = Cast<to = 1>(i)");
}

TEST(Trimming, LeavesAloneAnAxisOfTooManyParts) {
  std::string nodes = "c0 = Relu(cells) ";
  for (int i = 0; i < 8; ++i)
    absl::StrAppend(&nodes, "c", i + 1, " = Concat<axis = 2>(c", i, ", c", i, ") ");
  ExpectLeftAlone(nodes + "y = Relu(c8)");
}

}  // namespace
}  // namespace spotter::test
