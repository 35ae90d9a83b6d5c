#pragma once

#include <span>
#include <vector>

#include "engine/detect/table.h"
#include "engine/runtime/network.h"
#include "kernels/cpu/buffer.h"

namespace spotter {

// Runs a detector's network on a canvas, whatever the types and layouts of its inputs and outputs.
class Runner {
 public:
  // What one thread reuses from run to run.
  class Memory {
   public:
    // To be filled before a run: dense NHWC with 3 channels.
    float* Canvas(Extent size) { return canvas_.Reserve<float>(3 * size.height * size.width); }

   private:
    friend class Runner;
    cpu::Buffer canvas_;
    cpu::Buffer arena_;
    std::vector<cpu::Buffer> inputs_;
    std::vector<Plan::Output> results_;
    std::vector<cpu::Buffer> converted_;
    std::vector<Output> outputs_;
  };

  // Fails unless it can supply every input. The network must outlive it.
  static absl::StatusOr<Runner> For(const Network& network);

  const Graph& graph() const { return network_->graph(); }
  // Either side may be kFreeExtent.
  Extent declared_size() const;
  size_t rows_axis() const { return channels_last_ ? 1 : 2; }
  // Its size is fixed, but it can run on a part of that.
  bool allows_trimming() const { return network_->allows_trimming(); }
  bool takes_bytes() const { return graph().inputs[picture_].type == DataType::kU8; }

  // The outputs last until `memory` is used again.
  absl::StatusOr<std::span<const Output>> Run(Extent canvas, cpu::Context& context,
                                              Memory& memory) const;

  // The parts of Run, for a device that makes the canvas itself.
  size_t picture_input() const { return picture_; }
  std::vector<TensorDesc> Describe(Extent canvas) const;
  // Room for each input. All but the picture are filled.
  std::vector<void*> Supply(std::span<const TensorDesc> tensors, Extent canvas,
                            Memory& memory) const;
  static std::span<const Output> AsOutputs(std::vector<Plan::Output> results, Memory& memory);

  // What Run gives the network, row-major.
  std::vector<HostTensor> Inputs(Extent canvas, const float* pixels) const;

 private:
  Runner(const Network& network, size_t picture, bool channels_last)
      : network_(&network), picture_(picture), channels_last_(channels_last) {}

  TensorDesc Describe(size_t input, Extent canvas) const;
  void Write(size_t input, const TensorDesc& tensor, Extent canvas, const float* pixels,
             void* values) const;

  const Network* network_;
  size_t picture_;  // The index of that input.
  bool channels_last_;
};

// The inputs that are supplied beside the picture: a mask that is 1 everywhere, and the width and
// height to which boxes are to be scaled, which are the canvas's.
inline constexpr absl::string_view kMaskInput = "pixel_mask";
inline constexpr absl::string_view kSizeInput = "orig_target_sizes";

}  // namespace spotter
