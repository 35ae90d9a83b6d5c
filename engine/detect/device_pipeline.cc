#include "engine/detect/device_pipeline.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "engine/detect/device_head.h"
#include "engine/detect/runner.h"
#include "kernels/opencl/letterbox.h"

namespace spotter {
namespace {

using device::Accelerator;
using Clock = Accelerator::Clock;

constexpr std::chrono::minutes kPatienceAtLoad(1);
constexpr std::chrono::seconds kLeastPatience(2);
constexpr int kPatienceInFrames = 30;

// Learns from the frames that come whether a batch takes clearly less than its frames would alone.
class BatchVerdict {
 public:
  // The verdict may have come from a busy spell, so it is put to the test now and then.
  bool pays() const { return losses_ < kMaxLosses || runs_ % kRetryInterval == 0; }

  void Add(int64_t frames, Clock::duration time) {
    ++runs_;
    if (frames == 1) alone_ = std::min(alone_, time);
    if (frames > 1) losses_ = time / frames > alone_ - alone_ / 8 ? losses_ + 1 : 0;
  }

 private:
  static constexpr int kMaxLosses = 5;
  static constexpr int kRetryInterval = 100;

  Clock::duration alone_ = Clock::duration::max();
  int64_t losses_ = 0;
  int64_t runs_ = 0;
};

// All that is settled for one canvas.
struct Route {
  Extent canvas;
  std::vector<TensorDesc> inputs;
  opencl::Letterbox letterbox;
  device::Program program;
  std::optional<DeviceHead> head;
  int64_t max_frames;
  BatchVerdict batching;
};

}  // namespace

// Only the device's thread touches the routes and the memory.
struct DevicePipeline::Model {
  absl::StatusOr<Route> MakeRoute(device::Session& session, Extent canvas) const {
    const opencl::Device& device = session.device();
    const std::vector<TensorDesc> tensors = runner.Describe(canvas);
    SPOTTER_ASSIGN_OR_RETURN(auto plan, network->PlanFor(tensors));
    std::vector<device::Program::Input> inputs;
    inputs.reserve(tensors.size());
    for (const TensorDesc& tensor : tensors)
      inputs.push_back({tensor, inputs.size() == runner.picture_input()});
    SPOTTER_ASSIGN_OR_RETURN(auto program, device::Program::Create(session.launcher, plan, inputs));
    SPOTTER_ASSIGN_OR_RETURN(
        auto letterbox,
        opencl::Letterbox::Create(device, canvas, tensors[runner.picture_input()].type));
    std::optional<DeviceHead> on_device;
    if (DeviceHead::Suits(head, program)) {
      SPOTTER_ASSIGN_OR_RETURN(on_device, DeviceHead::Create(device, head, *plan, canvas));
    }
    const int64_t max_frames =
        on_device && program.is_all_on_device()
            ? std::min(opencl::kMaxFrames, device.info().max_buffer_bytes / program.frame_bytes())
            : 1;
    return Route{canvas,    tensors, std::move(letterbox), std::move(program), std::move(on_device),
                 max_frames};
  }

  absl::StatusOr<Route*> RouteFor(device::Session& session, Extent canvas) {
    if (const auto found = std::ranges::find(routes, canvas, &Route::canvas);
        found != routes.end()) {
      routes.splice(routes.begin(), routes, found);
      return &routes.front();
    }
    SPOTTER_ASSIGN_OR_RETURN(Route route, MakeRoute(session, canvas));
    if (routes.size() == Network::kCachedPlans) routes.pop_back();
    return &routes.emplace_front(std::move(route));
  }

  std::unique_ptr<Network> network;
  Runner runner;
  Head head;
  std::list<Route> routes;  // Most recent first.
  Runner::Memory memory;
};

class DevicePipeline::Frame : public Accelerator::Job {
 public:
  Frame(std::shared_ptr<Model> model, opencl::StagedPicture picture, Extent canvas, float min_score)
      : model_(std::move(model)),
        picture_(std::move(picture)),
        canvas_(canvas),
        search_{.min_score = min_score} {}

  std::vector<Detection> TakeCandidates() { return std::move(search_.candidates); }

  // A value that overflows F16 reaches the outputs as NaN.
  absl::Status Outcome() const override {
    return search_.overflowed ? absl::OutOfRangeError("the network gave NaN") : absl::OkStatus();
  }

  bool Prepares() const override { return KnownRoute() == model_->routes.end(); }

  bool Takes(const Job& next, size_t count) const override {
    const auto* other = dynamic_cast<const Frame*>(&next);
    return other != nullptr && other->model_ == model_ && other->canvas_ == canvas_ &&
           !Prepares() && std::cmp_less(count, KnownRoute()->max_frames) &&
           KnownRoute()->batching.pays();
  }

  absl::Status Run(device::Session& session, std::span<Job* const> batch) override {
    SPOTTER_ASSIGN_OR_RETURN(Route* const route, model_->RouteFor(session, canvas_));
    const Clock::time_point start = Clock::now();
    std::vector<Frame*> frames;
    std::vector<DeviceHead::Search*> searches;
    for (Job* job : batch)
      searches.push_back(&frames.emplace_back(static_cast<Frame*>(job))->search_);

    const device::Program& program = route->program;
    SPOTTER_ASSIGN_OR_RETURN(
        const opencl::Buffer tensors,
        session.tensors.Reserve(session.device(), std::ssize(frames), program.frame_bytes()));
    SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer pictures, Upload(session, frames));
    SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer canvases,
                             program.InputIn(tensors, model_->runner.picture_input()));
    SPOTTER_RETURN_IF_ERROR(route->letterbox.Run(pictures, canvases));

    // Pages of these that no step on the CPU touches take no memory.
    const std::vector<void*> inputs = model_->runner.Supply(route->inputs, canvas_, model_->memory);
    const device::Program::Host host = {session.context, inputs,
                                        session.arena.Reserve(program.plan().arena_bytes())};
    SPOTTER_RETURN_IF_ERROR(program.Queue(tensors, host));
    SPOTTER_RETURN_IF_ERROR(route->head ? route->head->Decode(session, program, tensors, searches)
                                        : DecodeOnHost(program, tensors, host));
    route->batching.Add(std::ssize(frames), Clock::now() - start);
    return absl::OkStatus();
  }

 private:
  std::list<Route>::const_iterator KnownRoute() const {
    return std::ranges::find(model_->routes, canvas_, &Route::canvas);
  }

  static absl::StatusOr<opencl::Buffer> Upload(device::Session& session,
                                               std::span<Frame* const> frames) {
    int64_t largest = 0;
    for (const Frame* frame : frames) largest = std::max(largest, frame->picture_.size());
    SPOTTER_ASSIGN_OR_RETURN(
        opencl::Buffer pictures,
        session.pictures.Reserve(session.device(), std::ssize(frames), largest));
    for (int64_t i = 0; i < std::ssize(frames); ++i) {
      const opencl::StagedPicture& picture = frames[i]->picture_;
      SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer place,
                               pictures.Frame(i).Slice(0, picture.size()));
      SPOTTER_RETURN_IF_ERROR(place.QueueWrite(picture.data()));
    }
    return pictures;
  }

  absl::Status DecodeOnHost(const device::Program& program, const opencl::Buffer& tensors,
                            const device::Program::Host& host) {
    SPOTTER_ASSIGN_OR_RETURN(auto results, program.ReadOutputs(tensors, host));
    const std::span<const Output> outputs = Runner::AsOutputs(std::move(results), model_->memory);
    search_.overflowed = std::ranges::any_of(outputs, [](const Output& output) {
      return std::any_of(output.values, output.values + ElementCount(output.shape),
                         [](float value) { return std::isnan(value); });
    });
    const absl::Status status =
        model_->head.Decode({outputs, canvas_, model_->network->isa(), host.context},
                            search_.min_score, search_.candidates);
    // That is the model's fault, and must not count against the device.
    return status.ok() ? status : Invalid(status.message());
  }

  std::shared_ptr<Model> model_;
  opencl::StagedPicture picture_;
  Extent canvas_;
  DeviceHead::Search search_;
};

absl::StatusOr<std::unique_ptr<DevicePipeline>> DevicePipeline::Create(
    std::shared_ptr<Accelerator> accelerator, std::unique_ptr<Network> network, Head head) {
  SPOTTER_ASSIGN_OR_RETURN(const Runner runner, Runner::For(*network));
  auto model = std::make_shared<Model>(Model{std::move(network), runner, std::move(head)});
  return std::unique_ptr<DevicePipeline>(
      new DevicePipeline(std::move(accelerator), std::move(model)));
}

DevicePipeline::DevicePipeline(std::shared_ptr<Accelerator> accelerator,
                               std::shared_ptr<Model> model)
    : accelerator_(std::move(accelerator)), model_(std::move(model)) {}

DevicePipeline::~DevicePipeline() { accelerator_->Discard(std::move(model_)); }

const Network& DevicePipeline::network() const { return *model_->network; }

void DevicePipeline::Expect(std::chrono::nanoseconds frame_time) {
  patience_ = std::max<std::chrono::nanoseconds>(kLeastPatience, kPatienceInFrames * frame_time);
}

absl::StatusOr<std::vector<Detection>> DevicePipeline::FindCandidates(opencl::StagedPicture picture,
                                                                      Extent canvas,
                                                                      float min_score,
                                                                      Purpose purpose) const {
  const auto frame = std::make_shared<Frame>(model_, std::move(picture), canvas, min_score);
  SPOTTER_RETURN_IF_ERROR(accelerator_->Execute(
      frame, purpose, purpose == Purpose::kLoad ? kPatienceAtLoad : patience_));
  return frame->TakeCandidates();
}

}  // namespace spotter
