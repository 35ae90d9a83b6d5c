#include "engine/runtime/operators/factories.h"
#include "engine/runtime/operators/interpolation.h"
#include "kernels/cpu/blend.h"

namespace spotter::operators {
namespace {

constexpr int64_t kMaxSpatialAxes = 3;
constexpr int64_t kMaxTaps = 64;  // Cubic, along each of those.

struct Sampler {
  enum class Padding { kZeros, kBorder, kReflection };

  // Mirrors `x` into the part of an axis that the grid's -1 to 1 covers.
  double Reflect(double x, int64_t size) const {
    const double low = align_corners ? 0 : -0.5;
    const double span = static_cast<double>(size - 1) - 2 * low;
    if (span == 0) return 0;
    const double phase = std::fmod(std::abs(x - low), 2 * span);
    return low + (phase <= span ? phase : 2 * span - phase);
  }

  // Multiplies the first `count` taps by those of one more axis, and returns how many that makes.
  int64_t AddAxis(float coordinate, int64_t size, int64_t stride, cpu::Blend::Tap* taps,
                  int64_t count) const {
    const auto last = static_cast<double>(size - 1);
    // In float, as other runtimes do it, so that nearest rounds the same way.
    double x = align_corners ? (coordinate + 1) / 2 * static_cast<float>(last)
                             : ((coordinate + 1) * static_cast<float>(size) - 1) / 2;
    if (!std::isfinite(x)) return 0;
    if (width == 1) x = std::nearbyint(x);

    cpu::Blend::Tap own[4];
    int64_t own_count = 0;
    for (int step = 0; step < width; ++step) {
      const int before = (width - 1) / 2;
      double i = std::floor(x) - before + step;
      const double weight = width == 4 ? CubicWeight(i - x, -0.75) : LinearWeight(i - x);
      if (i < 0 || i > last) {
        if (padding == Padding::kZeros) continue;
        i = std::clamp(padding == Padding::kReflection ? Reflect(i, size) : i, 0.0, last);
      }
      own[own_count++] = {static_cast<int64_t>(i) * stride, static_cast<float>(weight)};
    }
    for (int64_t j = own_count - 1; j >= 0; --j) {
      for (int64_t t = 0; t < count; ++t)
        taps[j * count + t] = {taps[t].offset + own[j].offset, taps[t].weight * own[j].weight};
    }
    return count * own_count;
  }

  absl::Status operator()(PlanBuilder& builder) const {
    View input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const View grid, builder.RowMajor(builder.Input(1)));
    const int64_t axes = input.rank() - 2;
    if (axes < 1 || grid.type != DataType::kF32 || grid.rank() != input.rank() ||
        grid.shape[0] != input.shape[0] || grid.shape.back() != axes || input.size() == 0) {
      return Invalid("the grid ", ToString(grid.shape), " does not fit ", ToString(input.shape));
    }
    if (axes > kMaxSpatialAxes) return Unsupported(axes, " spatial axes are not supported");
    if (input.strides[1] != 1) {
      SPOTTER_ASSIGN_OR_RETURN(input, builder.Arranged(input, ChannelsLast));
    }
    Shape shape = {input.shape[0], input.shape[1]};
    shape.insert(shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewTemporary(DataType::kF32, shape, ChannelsLast));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(output));
    SPOTTER_ASSIGN_OR_RETURN(const cpu::Blend blend, cpu::Blend::Create(builder.isa()));

    const auto run = [sampler = *this, blend, axes, from = input.shape, strides = input.strides,
                      points = grid.size() / axes](cpu::Context& context, const Step::Inputs& in,
                                                   void* out) {
      const int64_t channels = from[1];
      context.ParallelRanges(points, 4 * channels, [&](int64_t begin, int64_t end, cpu::Buffer&) {
        for (int64_t point = begin; point < end; ++point) {
          cpu::Blend::Tap taps[kMaxTaps];
          taps[0] = {point / (points / from[0]) * strides[0], 1};
          int64_t count = 1;
          // A point's first coordinate is along the last axis.
          const float* coordinate = static_cast<const float*>(in[1]) + point * axes;
          for (int64_t axis = axes + 1; axis >= 2; --axis)
            count = sampler.AddAxis(*coordinate++, from[axis], strides[axis], taps, count);
          blend.Row(std::span(taps, count), static_cast<const float*>(in[0]), channels, 0,
                    static_cast<float*>(out) + point * channels);
        }
      });
      return absl::OkStatus();
    };
    return builder.Emit({input, grid}, output, run);
  }

  int width;  // Taps per axis.
  Padding padding;
  bool align_corners;
};

}  // namespace

absl::StatusOr<Operator> GridSample(NodeReader& reader, cpu::Isa /*isa*/) {
  constexpr int kWidths[] = {2, 2, 1, 4, 4};
  return Sampler{
      kWidths[reader.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
      reader.Choice<Sampler::Padding>("padding_mode", {"zeros", "border", "reflection"}),
      reader.Int("align_corners", 0) != 0};
}

}  // namespace spotter::operators
