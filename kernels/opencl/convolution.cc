#include "kernels/opencl/convolution.h"

#include <algorithm>

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kSource =
#include "convolution.cl.inc"
    ;

// Both operands of a step must divide evenly among a tile's work-items.
constexpr ConvolutionTile kTiles[] = {
    {64, 64, 16, 1}, {128, 32, 16, 1}, {256, 16, 16, 1},  // Large outputs.
    {32, 32, 32, 4}, {16, 16, 64, 16},                    // Small, deep ones.
    {32, 32, 16, 1}, {16, 16, 8, 1},   {4, 4, 4, 1},      // Devices with small work-groups.
};

// The sizes of the matrix product.
struct Product {
  explicit Product(const ConvolutionDesc& desc)
      : filters(desc.output.channels()),
        pixels(ElementCount(desc.output.shape) / filters),
        depth(ElementCount(desc.weights.shape) / filters) {}

  int64_t Groups(const ConvolutionTile& tile) const {
    return CeilDiv(pixels, tile.pixels) * CeilDiv(filters, tile.filters);
  }

  int64_t filters;
  int64_t pixels;
  int64_t depth;
};

// LOCAL_FLOATS of the .cl file. A compiler may refuse to build a kernel that has too many.
int64_t LocalBytes(const ConvolutionTile& tile) {
  return sizeof(float) *
         std::max(tile.depth * (tile.pixels + 4 + tile.filters + 4), 16 * tile.group_size());
}

// Roughly the instructions that the busiest compute unit issues.
int64_t Cost(const Product& product, const ConvolutionTile& tile, int64_t compute_units) {
  constexpr int64_t kPerLoad = 16;
  constexpr int64_t kPerOutput = 40;
  const int64_t outputs = tile.pixels * tile.filters;
  const int64_t per_column = outputs + kPerLoad * (tile.pixels + tile.filters);
  return CeilDiv(product.Groups(tile), compute_units) *
         (RoundUp(product.depth, tile.depth) * per_column + kPerOutput * outputs * tile.slices);
}

// For each weight of a filter, in its order in memory, where the input that it multiplies lies.
absl::StatusOr<Buffer> UploadTaps(const Device& device, const ConvolutionDesc& desc) {
  const int64_t depth = Product(desc).depth;
  SPOTTER_ASSIGN_OR_RETURN(Buffer buffer, Buffer::Allocate(device, depth * sizeof(Uint4)));
  const Uint4 input = StridesAsUint4(desc.input);
  const Uint4 weights = StridesAsUint4(desc.weights);
  const Uint2 dilation = ToUint2(desc.window.dilation);
  std::vector<Uint4> taps(depth);
  for (uint32_t c = 0; c < desc.weights.channels(); ++c) {
    for (uint32_t i = 0; i < desc.weights.height(); ++i) {
      for (uint32_t j = 0; j < desc.weights.width(); ++j) {
        const uint32_t y = i * dilation[0];
        const uint32_t x = j * dilation[1];
        taps[c * weights[1] + i * weights[2] + j * weights[3]] = {
            y, x, c * input[1] + y * input[2] + x * input[3], 0};
      }
    }
  }
  SPOTTER_RETURN_IF_ERROR(buffer.Write(taps.data()));
  return buffer;
}

absl::Status CheckSupported(const ConvolutionDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(ValidateDilated(desc));
  if (!IsQuantized(desc.input.type)) return absl::OkStatus();
  return Unsupported("input: type is ", ToString(desc.input.type), ", but OpenCL needs F32 or F16");
}

}  // namespace

std::vector<ConvolutionTile> RankTiles(const DeviceInfo& device, const ConvolutionDesc& desc) {
  std::vector<ConvolutionTile> tiles;
  std::ranges::copy_if(kTiles, std::back_inserter(tiles), [&](const ConvolutionTile& tile) {
    return tile.group_size() <= device.max_group_size &&
           LocalBytes(tile) <= device.local_memory_bytes;
  });
  const Product product(desc);
  std::ranges::stable_sort(tiles, {}, [&](const ConvolutionTile& tile) {
    return std::pair(-tile.group_size(), Cost(product, tile, device.compute_units));
  });
  return tiles;
}

absl::StatusOr<Convolution> Convolution::Create(const Device& device, const ConvolutionDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(CheckSupported(desc));
  absl::StatusOr<Convolution> convolution = Unsupported("no tile fits ", device.info().name);
  for (const ConvolutionTile& tile : RankTiles(device.info(), desc)) {
    convolution = Create(device, desc, tile);
    if (!absl::IsUnimplemented(convolution.status())) break;
  }
  return convolution;
}

absl::StatusOr<Convolution> Convolution::Create(const Device& device, ConvolutionDesc desc,
                                                const ConvolutionTile& tile) {
  SPOTTER_RETURN_IF_ERROR(CheckSupported(desc));
  const std::string tile_options =
      absl::StrCat("-DPIXELS=", tile.pixels, " -DFILTERS=", tile.filters, " -DDEPTH=", tile.depth,
                   " -DSLICES=", tile.slices);
  const auto unfit = [&] {
    return Unsupported("tile is ", tile_options, ", which ", device.info().name, " cannot run");
  };
  if (std::ranges::count(RankTiles(device.info(), desc), tile) == 0) return unfit();
  const std::string options = absl::StrCat(ElementOption(desc.input.type), " -D",
                                           ToString(desc.input.layout), " ", tile_options);
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Build(device, kSource, options, "convolve"));
  if (kernel.MaxGroupSize() < tile.group_size()) return unfit();

  if (desc.residual_order == Residual::kNone) desc.residual = {};
  SPOTTER_ASSIGN_OR_RETURN(const Buffer taps, UploadTaps(device, desc));
  const Product product(desc);
  kernel.Plan(
      product.Groups(tile), tile.group_size(),
      {taps, product.pixels, product.filters, product.depth, ToUint2(desc.input.extent()),
       ToUint2(desc.output.extent()), ToUint2(desc.window.stride), ToUint2(desc.window.pad_before),
       StridesAsUint4(desc.input), StridesAsUint4(desc.output), StridesAsUint4(desc.residual),
       int64_t{desc.bias.described()}, static_cast<int64_t>(desc.residual_order), desc.activation});
  return Convolution(std::move(desc), std::move(kernel));
}

absl::Status Convolution::Run(const Buffer& input, const Buffer& weights, const Buffer& bias,
                              const Buffer& output, const Buffer& residual) const {
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"output", output, desc_.output},
                    {{"input", input, desc_.input},
                     {"weights", weights, desc_.weights},
                     {"bias", bias, desc_.bias},
                     {"residual", residual, desc_.residual, /*may_be_output=*/true}}));
  return Kernel::Enqueue({{kernel_, {input, weights, bias, output, residual}}});
}

}  // namespace spotter::opencl
