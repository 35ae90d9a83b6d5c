#include "engine/device/program.h"

#include <algorithm>
#include <map>

#include "engine/device/placement.h"
#include "engine/graph/graph.h"
#include "kernels/half.h"
#include "kernels/opencl/elementwise.h"

namespace spotter::device {
namespace {

template <typename To, typename From>
void ConvertInPlace(std::span<std::byte> bytes) {
  for (From& value : std::span(reinterpret_cast<From*>(bytes.data()), bytes.size() / sizeof(From)))
    value = std::bit_cast<From>(To(static_cast<float>(value)));
}

bool IsEmpty(const View& view) { return view.type == DataType::kNone || view.size() == 0; }

Plan::Memory AsMemory(const Program::Host& host) {
  return {{host.inputs.data(), host.inputs.size()}, host.arena};
}

}  // namespace

// Follows where each input and arena block is up to date, and adds a copy where it is not.
class Program::Builder {
 public:
  Builder(Launcher& launcher, Program& program, std::span<const Input> inputs)
      : launcher_(launcher), program_(program), plan_(*program.plan_) {
    int64_t end = plan_.arena_bytes();
    for (const Input& input : inputs) {
      program.inputs_.push_back({end, ByteSize(input.desc)});
      inputs_.push_back({program.inputs_.back(), input.starts_on_device, !input.starts_on_device});
      end += RoundUp(ByteSize(input.desc), cpu::Buffer::kAlignment);
    }
    program.frame_bytes_ = std::max(end, cpu::Buffer::kAlignment);
    for (const ArenaBlock& block : plan_.blocks()) blocks_.push_back({{block.offset, block.bytes}});
  }

  absl::Status Build() {
    const std::vector<bool> on_device = PlaceSteps(plan_);
    for (size_t i = 0; i < on_device.size(); ++i) {
      const Step& step = plan_.steps()[i];
      SPOTTER_RETURN_IF_ERROR(Within(Node{step.name, step.op}.Label(), Add(step, on_device[i])));
    }
    program_.is_all_on_device_ = std::ranges::all_of(program_.actions_, [](const Action& action) {
      return std::holds_alternative<DeviceStep>(action);
    });

    const auto is_on_device = [&](const View& view) {
      return view.type == DataType::kF32 && !view.is_constant() && TrackOf(view).on_device;
    };
    program_.leaves_outputs_on_device_ =
        std::ranges::all_of(plan_.outputs(), &TensorDesc::described) &&
        std::ranges::all_of(plan_.results(), is_on_device);
    for (const View& result : plan_.results()) {
      if (program_.leaves_outputs_on_device_) {
        SPOTTER_ASSIGN_OR_RETURN(program_.outputs_.emplace_back(), OperandOf(result));
      }
      Bring(result, /*to_device=*/false, program_.read_back_);
    }
    return absl::OkStatus();
  }

 private:
  // Neither is set until something is written.
  struct Track {
    Operand place;
    bool on_device = false;
    bool on_host = false;
  };

  Track& TrackOf(const View& view) {
    return (view.storage.kind == Storage::Kind::kInput ? inputs_ : blocks_)[view.storage.index];
  }

  void Bring(const View& view, bool to_device, std::vector<Action>& actions) {
    if (IsEmpty(view) || view.is_constant()) return;
    Track& track = TrackOf(view);
    if (track.on_device == track.on_host || track.on_device == to_device) return;
    actions.emplace_back(Copy{view.storage, track.place, view.type == DataType::kBF16, to_device});
    track.on_device = track.on_host = true;
  }

  absl::Status Add(const Step& step, bool on_device) {
    for (const View& input : step.inputs) Bring(input, on_device, program_.actions_);
    // The step may write only a part of its block, as with a Concat.
    Bring(step.output, on_device, program_.actions_);
    TrackOf(step.output).on_device = on_device;
    TrackOf(step.output).on_host = !on_device;
    if (!on_device) {
      program_.actions_.emplace_back(&step);
      return absl::OkStatus();
    }
    DeviceStep made;
    SPOTTER_ASSIGN_OR_RETURN(made.launch, launcher_.For(*step.kernel));
    for (const View& input : step.inputs) {
      SPOTTER_ASSIGN_OR_RETURN(made.inputs.emplace_back(), OperandOf(input));
    }
    SPOTTER_ASSIGN_OR_RETURN(made.output, OperandOf(step.output));
    program_.actions_.emplace_back(std::move(made));
    return absl::OkStatus();
  }

  absl::StatusOr<Operand> OperandOf(const View& view) {
    if (IsEmpty(view)) return Operand();
    const opencl::Reach reach(view.shape, view.strides);
    const int64_t offset = (view.offset + reach.lowest) * SizeOf(view.type);
    const int64_t bytes = reach.count * SizeOf(view.type);
    if (!view.is_constant()) return Operand{TrackOf(view).place.offset + offset, bytes};

    const std::byte* start = view.storage.start + offset;
    opencl::Buffer& constant = constants_[{start, bytes}];
    if (!constant.present()) {
      std::vector<std::byte> copy(start, start + bytes);
      if (view.type == DataType::kBF16) ConvertInPlace<Half, Bfloat>(copy);
      SPOTTER_ASSIGN_OR_RETURN(constant,
                               opencl::Buffer::Upload(launcher_.device(), copy.data(), bytes));
    }
    return Operand{.constant = constant};
  }

  Launcher& launcher_;
  Program& program_;
  const Plan& plan_;
  std::vector<Track> inputs_;
  std::vector<Track> blocks_;
  std::map<std::pair<const std::byte*, int64_t>, opencl::Buffer> constants_;
};

absl::StatusOr<Program> Program::Create(Launcher& launcher, std::shared_ptr<const Plan> plan,
                                        std::span<const Input> inputs) {
  Program program;
  program.plan_ = std::move(plan);
  SPOTTER_RETURN_IF_ERROR(Builder(launcher, program, inputs).Build());
  return program;
}

absl::StatusOr<opencl::Buffer> Program::Operand::In(const opencl::Buffer& frames) const {
  return bytes == 0 ? constant : frames.Slice(offset, bytes);
}

absl::StatusOr<opencl::Buffer> Program::InputIn(const opencl::Buffer& frames, size_t index) const {
  return inputs_[index].In(frames);
}

absl::StatusOr<opencl::Buffer> Program::OutputIn(const opencl::Buffer& frames, size_t index) const {
  return outputs_[index].In(frames);
}

absl::Status Program::Do(const DeviceStep& step, const opencl::Buffer& frames,
                         const Host& /*host*/) const {
  Launcher::Inputs inputs;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    SPOTTER_ASSIGN_OR_RETURN(inputs[i], step.inputs[i].In(frames));
  }
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer output, step.output.In(frames));
  return step.launch(inputs, output);
}

absl::Status Program::Do(const Step* step, const opencl::Buffer& /*frames*/,
                         const Host& host) const {
  return plan_->RunStep(*step, host.context, AsMemory(host));
}

absl::Status Program::Do(const Copy& copy, const opencl::Buffer& frames, const Host& host) const {
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer buffer, copy.place.In(frames));
  const std::span<std::byte> bytes(copy.storage.kind == Storage::Kind::kInput
                                       ? static_cast<std::byte*>(host.inputs[copy.storage.index])
                                       : host.arena + copy.place.offset,
                                   copy.place.bytes);
  if (copy.to_device && copy.is_narrow) ConvertInPlace<Half, Bfloat>(bytes);
  SPOTTER_RETURN_IF_ERROR(copy.to_device ? buffer.Write(bytes.data()) : buffer.Read(bytes.data()));
  if (copy.is_narrow) ConvertInPlace<Bfloat, Half>(bytes);
  return absl::OkStatus();
}

absl::Status Program::DoAll(std::span<const Action> actions, const opencl::Buffer& frames,
                            const Host& host) const {
  for (const Action& action : actions) {
    SPOTTER_RETURN_IF_ERROR(
        std::visit([&](const auto& each) { return Do(each, frames, host); }, action));
  }
  return absl::OkStatus();
}

absl::Status Program::Queue(const opencl::Buffer& frames, const Host& host) const {
  return DoAll(actions_, frames, host);
}

absl::StatusOr<std::vector<Plan::Output>> Program::ReadOutputs(const opencl::Buffer& frame,
                                                               const Host& host) const {
  SPOTTER_RETURN_IF_ERROR(DoAll(read_back_, frame, host));
  return plan_->Finish(host.context, AsMemory(host));
}

}  // namespace spotter::device
